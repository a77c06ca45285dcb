#!/bin/sh
# `two_hosts.sh launch COMMAND...` runs it on two ranks that share only a virtual cable. It needs
# fresh network and mount namespaces. mpirun calls it again in the place of ssh.
set -eu
if [ "$1" != launch ]; then
  shift
  exec ip netns exec second unshare --uts sh -c "hostname second; $*"
fi
shift
mount -t tmpfs none /run
ip netns add second
ip link add near type veth peer name far netns second
ip address add 192.0.2.1/24 dev near
ip -n second address add 192.0.2.2/24 dev far
for link in lo near; do ip link set "$link" up; done
for link in lo far; do ip -n second link set "$link" up; done
exec mpirun --allow-run-as-root --bind-to none --host 192.0.2.1,192.0.2.2 \
  --mca plm_rsh_agent "$0" --mca btl self,tcp --mca pml ob1 "$@"
