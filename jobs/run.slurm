#!/bin/bash
# Runs a deck under SLURM, and requeues itself until the run is done.
#
#     sbatch --nodes=4 --ntasks-per-node=64 --time=12:00:00 jobs/run.slurm DECK [KEY=VALUE ...] [-o RESULT.h5]
#
# Submit from a shell in which `hpcgcnn` is on the PATH. If srun's default does not suit the MPI library, set
# SLURM_MPI_TYPE to pmi2 (MPICH) or pmix (Open MPI).
#
#SBATCH --job-name=hpcgcnn
#SBATCH --requeue
#SBATCH --open-mode=append
# Five minutes before the time limit, every rank is asked to checkpoint and stop.
#SBATCH --signal=USR1@300

srun hpcgcnn run "$@" --resume
status=$?
if [ "$status" -eq 75 ]; then
    exec scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
