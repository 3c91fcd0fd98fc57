#!/bin/bash
# Runs a deck under SLURM. A run that would outlast the job stops at a checkpoint: submit it again with --resume.
#
#     sbatch -p PARTITION -A ACCOUNT --ntasks=64 --time=1:00:00 jobs/once.slurm DECK [KEY=VALUE ...] [-o RESULT.h5]
#
# Submit from a shell in which `hpcgcnn` is on the PATH.
#
#SBATCH --job-name=hpcgcnn

mpi=$(hpcgcnn srun-mpi) || exit
exec srun --mpi="$mpi" hpcgcnn run "$@"
