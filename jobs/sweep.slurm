#!/bin/bash
# An array job that runs a deck with each value of one setting, into the folder DECK-KEY.
#
#     sbatch -p PARTITION -A ACCOUNT jobs/sweep.slurm DECK KEY VALUE... [-- KEY=VALUE ...]
#     hpcgcnn collect DECK-KEY -o sweep.csv
#
# Task N runs value N, and the other values are dealt out among the tasks: --array=1-50 runs fifty at a time, and
# --array=2,4 then does the work of those two tasks again.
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

task=${SLURM_ARRAY_TASK_ID:-1} first=${SLURM_ARRAY_TASK_MIN:-1} last=${SLURM_ARRAY_TASK_MAX:-1}
step=${SLURM_ARRAY_TASK_STEP:-1}
period=$((${SLURM_ARRAY_TASK_COUNT:-1} * step))

# Whether value number $1 is this task's.
is_mine() {
    if ((last - first + step == period)); then
        (((($1 - task) % period + period) % period < step))
    else # SLURM does not say which tasks a list has, nor whose the values beyond it were: its last task sees to them
        (($1 == task || ($1 > last && task == last)))
    fi
}

status=0
for ((k = 1; k <= ${#values[@]}; k++)); do
    is_mine "$k" || continue
    value=${values[k - 1]}
    # A value that is no plain file name gets a checksum, to keep it apart from those that look like it.
    name=${value//[^A-Za-z0-9.+-]/_}
    [ "${name:0:60}" = "$value" ] || name=${name:0:60}-$(cksum <<<"$value" | cut -d ' ' -f 1)
    srun --mpi="$mpi" hpcgcnn run "$deck" "$@" "$key=$value" -o "$folder/$key=$name.h5" --resume || status=$?
    [ "$status" -ne 75 ] || break # the job's time is up
done
exit "$status"
