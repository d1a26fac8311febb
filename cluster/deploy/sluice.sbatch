#!/bin/bash
# Runs one job with a process on each node of the allocation:
#   sbatch --nodes=3 sluice.sbatch wordcount --input corpus --output counts
# sluice must be on the PATH of every node, and the files on a shared file system.
#SBATCH --job-name=sluice
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
set -euo pipefail

# Slurm numbers the tasks in the order of the node list. A node's name need not
# resolve, so ask for its address.
peers=$(for node in $(scontrol show hostnames "$SLURM_JOB_NODELIST"); do
  scontrol show node "$node" | sed -n 's/.*NodeAddr=\([^ ]*\).*/\1:7100/p'
done | paste -sd,)

# srun hands the environment to every task, so the secret touches no disk.
SLUICE_SECRET=$(od -An -N32 -tx1 /dev/urandom | tr -d ' \n')
export SLUICE_SECRET

srun --cpu-bind=none sluice run --peers "$peers" --listen :7100 "$@"
