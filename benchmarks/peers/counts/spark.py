"""A running word count in Structured Streaming, with micro-batches as fast as they go."""
import sys
import tempfile

from pyspark.sql import SparkSession, functions

host, port = sys.argv[1].split(":")
spark = (SparkSession.builder.master("local[2]").config("spark.ui.enabled", "false")
         .config("spark.driver.bindAddress", "127.0.0.1").config("spark.driver.host", "127.0.0.1")
         .config("spark.sql.shuffle.partitions", "2").getOrCreate())
lines = spark.readStream.format("socket").options(host=host, port=port).load()
counts = lines.select(functions.explode(functions.split("value", " ")).alias("word")).groupBy("word").count()


def show(batch, _):
    print("".join(f"{word}\t{count}\n" for word, count in batch.collect()), end="", flush=True)


counts.writeStream.outputMode("update").option("checkpointLocation", tempfile.mkdtemp()).foreachBatch(show).start().awaitTermination()
