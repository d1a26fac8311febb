#!/bin/bash
# Runs one job with a process on each node of the allocation:
#   sbatch --nodes=3 sluice.sbatch wordcount --input corpus --output counts
# sluice must be on the PATH of every node, and the working folder on a shared file system.
#SBATCH --job-name=sluice
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
srun --cpu-bind=none sluice run --rendezvous . "$@"
