"""Sorts the lines of a file into a folder. No row passes through Python."""

import sys

from pyspark.sql import SparkSession

SparkSession.builder.getOrCreate().read.text(sys.argv[1]).sort("value").write.text(sys.argv[2])
