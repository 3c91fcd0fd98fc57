#!/bin/bash
# An array job that runs a deck with each value of one setting, into the folder DECK-KEY.
#
#     sbatch -p PARTITION -A ACCOUNT jobs/sweep.slurm DECK KEY VALUE... [-- KEY=VALUE ...]
#     hpcgcnn collect DECK-KEY -o sweep.csv
#
# The values are dealt out among the array's tasks, so any range will do: --array=1-50 runs fifty at a time.
# Submitting it again finishes what is unfinished. Submit from a shell in which `hpcgcnn` is on the PATH.
#
#SBATCH --job-name=hpcgcnn-sweep
#SBATCH --array=1-4

deck=$1 key=$2 values=()
shift 2
while [ $# -gt 0 ] && [ "$1" != -- ]; do
    values+=("$1")
    shift
done
if [[ ${#values[@]} -eq 0 || -z $key || $key == *=* ]]; then
    echo "usage: sbatch sweep.slurm DECK KEY VALUE... [-- KEY=VALUE ...]" >&2
    exit 2
fi
shift
folder=${HPCGCNN_SWEEP_FOLDER:-$(basename -- "$deck" .toml)-$key}
mpi=$(hpcgcnn srun-mpi) || exit

status=0
first=$(((SLURM_ARRAY_TASK_ID - SLURM_ARRAY_TASK_MIN) / ${SLURM_ARRAY_TASK_STEP:-1}))
for ((k = first; k < ${#values[@]}; k += ${SLURM_ARRAY_TASK_COUNT:-1})); do
    value=${values[k]}
    # A value that is no plain file name gets a checksum, to keep it apart from those that look like it.
    name=${value//[^A-Za-z0-9.+-]/_}
    [ "${name:0:60}" = "$value" ] || name=${name:0:60}-$(cksum <<<"$value" | cut -d ' ' -f 1)
    srun --mpi="$mpi" hpcgcnn run "$deck" "$@" "$key=$value" -o "$folder/$key=$name.h5" --resume || status=$?
    [ "$status" -ne 75 ] || break # the job's time is up
done
exit "$status"
