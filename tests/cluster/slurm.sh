#!/bin/bash
# A throw-away SLURM cluster, of two nodes that claim 4 CPUs each, in a network namespace of its own. Needs root.
#
#     slurm.sh FOLDER start | run COMMAND... | stop
#
# FOLDER holds its state, and must be readable by all. The namespace takes its name.
set -euo pipefail
folder=$1 namespace=$(basename "$1")
export SLURM_CONF=$folder/slurm.conf
inside=(nsenter --net="/run/netns/$namespace")

configuration() {
    cat <<END
ClusterName=test
SlurmctldHost=$(hostname -s)(127.0.0.1)
SlurmUser=root
# A requeued job waits for its credential to expire.
AuthInfo=socket=$folder/munge.sock,cred_expire=10
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=2
MpiDefault=none
KillWait=5
ReturnToService=2
MailProg=/bin/true
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/%n
SlurmctldPidFile=$folder/slurmctld.pid
SlurmdPidFile=$folder/%n.pid
SlurmctldLogFile=$folder/slurmctld.log
SlurmdLogFile=$folder/%n.log
TmpFS=$folder/%n
NodeName=n1 NodeAddr=127.0.0.1 Port=17001 CPUs=4 RealMemory=4000
NodeName=n2 NodeAddr=127.0.0.1 Port=17002 CPUs=4 RealMemory=4000
PartitionName=debug Nodes=n[1-2] Default=YES MaxTime=30 State=UP
END
}

case $2 in
start)
    mkdir -p "$folder"/{state,n1,n2}
    configuration >"$SLURM_CONF"
    ip netns add "$namespace"
    # Open MPI needs an interface beside the loopback. Both ends of this one stay inside the namespace.
    ip -n "$namespace" link add eth0 type veth peer name peer0
    ip -n "$namespace" addr add 10.77.1.1/24 dev eth0
    for link in lo eth0 peer0; do ip -n "$namespace" link set "$link" up; done
    (umask 077 && head -c 128 /dev/urandom >"$folder/munge.key")
    "${inside[@]}" munged --key-file="$folder/munge.key" --socket="$folder/munge.sock" \
        --pid-file="$folder/munged.pid" --log-file="$folder/munged.log" --seed-file="$folder/munge.seed"
    "${inside[@]}" slurmctld -c
    # Each node has a host name and shared memory of its own. The mounts are private to it.
    echo "127.0.0.1 localhost n1 n2 $(hostname -s)" >"$folder/hosts"
    for node in n1 n2; do
        "${inside[@]}" unshare --uts --ipc --mount sh -ec \
            'hostname "$1"; mount --bind "$2" /etc/hosts; mount -t tmpfs tmpfs /dev/shm; exec slurmd -N "$1"' \
            - "$node" "$folder/hosts"
    done
    for _ in $(seq 60); do
        [ "$("${inside[@]}" sinfo -h -t idle -o %D)" = 2 ] && exit 0
        sleep 0.5
    done
    echo "the nodes did not come up:" >&2
    tail "$folder"/*.log >&2
    exit 1
    ;;
run)
    exec "${inside[@]}" "${@:3}"
    ;;
stop)
    "${inside[@]}" timeout 10 scancel -p debug || true
    for _ in $(seq 20); do
        [ -z "$("${inside[@]}" timeout 2 squeue -h 2>/dev/null)" ] && break
        sleep 0.5
    done
    for daemon in n1 n2 slurmctld munged; do
        pid=$(cat "$folder/$daemon.pid") && kill "$pid" && timeout 10 tail -s 0.1 --pid="$pid" -f /dev/null || true
    done
    ip netns del "$namespace"
    ;;
esac
