#!/bin/bash
# Runs a deck under SLURM, and requeues itself until the run is done.
#
#     sbatch -p PARTITION -A ACCOUNT --nodes=4 --ntasks-per-node=64 --time=12:00:00 \
#         jobs/run.slurm DECK [KEY=VALUE ...] [-o RESULT.h5]
#
# Submit from a shell in which `hpcgcnn` is on the PATH.
#
#SBATCH --job-name=hpcgcnn
#SBATCH --requeue
#SBATCH --open-mode=append
# Five minutes before the time limit, every rank is asked to checkpoint and stop.
#SBATCH --signal=USR1@300

mpi=$(hpcgcnn srun-mpi) || exit
srun --mpi="$mpi" hpcgcnn run "$@" --resume
status=$?
# 75 is a stop at a checkpoint. 138 is the signal, come before the ranks were ready for it.
[ "$status" -eq 75 ] || [ "$status" -eq 138 ] || exit "$status"

give_up() {
    echo "not requeued: $1. Submit the job again to go on from its checkpoint" >&2
    exit "$status"
}
# Each stop leaves its place in the job's log, which is this script's standard error.
[ -f /dev/stderr ] && read -r times _ < <(grep -ao 'at a checkpoint (.*)' /dev/stderr | uniq -c | tail -n 1)
if [ "${times:-0}" -ge 3 ]; then
    give_up "three launches in a row stopped at the same place"
fi
if [ "${SLURM_RESTART_COUNT:-0}" -ge "${HPCGCNN_MAX_REQUEUES:-100}" ]; then
    give_up "${SLURM_RESTART_COUNT:-0} requeues have reached HPCGCNN_MAX_REQUEUES"
fi
exec scontrol requeue "$SLURM_JOB_ID"
