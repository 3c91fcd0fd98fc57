#!/bin/bash
# A weak scaling study of a deck, on 1, 2, 4, ... ranks up to all of the job's. The deck is the work of the fewest.
#
#     sbatch -p PARTITION -A ACCOUNT --nodes=4 jobs/weak.slurm DECK [KEY=VALUE ...] [--ranks 16,64,256] [-o DIR]
#
# Submit from a shell in which `hpcgcnn` is on the PATH.
#
#SBATCH --job-name=hpcgcnn-weak
# Other jobs on the nodes, or two ranks on a core, would spoil the times.
#SBATCH --exclusive
#SBATCH --hint=nomultithread

exec hpcgcnn scaling --weak "$@"
