#!/bin/bash
# One MPICH job over TCP, across two hosts that are network namespaces. Needs root.
#
#     two_hosts.sh /path/to/mpiexec -n 4 /path/to/python ...
set -euo pipefail
prefix=hpcgcnn-$$-host folder=$(mktemp -d)
trap 'ip netns del "${prefix}1"; ip netns del "${prefix}2"; rm -r "$folder"' EXIT
for host in 1 2; do ip netns add "$prefix$host"; done
ip link add eth0 netns "${prefix}1" type veth peer name eth0 netns "${prefix}2"
for host in 1 2; do
    ip -n "$prefix$host" addr add "10.77.0.$host/24" dev eth0
    for link in lo eth0; do ip -n "$prefix$host" link set "$link" up; done
done
for host in 1 2; do # UCX ignores a link that is not up yet
    for _ in $(seq 50); do
        [[ $(ip -n "$prefix$host" -br link show eth0) == *" UP "* ]] && break
        sleep 0.1
    done
done

# What mpiexec calls in place of ssh.
cat >"$folder/enter" <<END
#!/bin/bash
while [[ \$1 == -* ]]; do shift; done
host=\${1##*.}
shift
exec ip netns exec $prefix\$host unshare --uts sh -c "hostname host\$host; exec \$*"
END
chmod +x "$folder/enter"

export UCX_TLS=tcp,self UCX_NET_DEVICES=eth0 # or UCX would use shared memory between the hosts
ip netns exec "${prefix}1" timeout -k 2 100 "$1" -launcher ssh -launcher-exec "$folder/enter" \
    -localhost 10.77.0.1 -hosts 10.77.0.1,10.77.0.2 "${@:2}"
echo "bytes received by host 2: $(ip netns exec "${prefix}2" cat /sys/class/net/eth0/statistics/rx_bytes)"
