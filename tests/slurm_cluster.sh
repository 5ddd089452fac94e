#!/usr/bin/env bash
# Runs a command on a one-node Slurm cluster that has no network but loopback. Requires root.
#   unshare -nm bash slurm_cluster.sh COMMAND...
set -euo pipefail
state_directory=$(mktemp -d)
chmod 755 "$state_directory"
node_name=$(hostname -s)
ip link set lo up
ip address add 127.0.0.2/8 dev lo # with 127.0.0.1 alone, getaddrinfo treats IPv4 as unconfigured
mkdir "$state_directory"/{etc,controller,node}
cat > "$state_directory/etc/slurm.conf" <<CONF
ClusterName=test
SlurmctldHost=$node_name(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$state_directory/munge.socket
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
MinJobAge=86400
ReturnToService=2
StateSaveLocation=$state_directory/controller
SlurmdSpoolDir=$state_directory/node
SlurmctldPidFile=$state_directory/slurmctld.pid
SlurmdPidFile=$state_directory/slurmd.pid
NodeName=$node_name NodeAddr=127.0.0.1 CPUs=2 RealMemory=12000
PartitionName=normal Nodes=ALL Default=YES State=UP
CONF
mount --bind "$state_directory/etc" /etc/slurm # a job's inner srun does not inherit SLURM_CONF

head -c 128 /dev/urandom > "$state_directory/munge.key"
chmod 600 "$state_directory/munge.key"
daemon_pids=()
trap 'kill "${daemon_pids[@]}"; wait; rm -rf "$state_directory"' EXIT
munged --foreground --force --key-file="$state_directory/munge.key" --socket="$state_directory/munge.socket" \
    --pid-file="$state_directory/munge.pid" --seed-file="$state_directory/munge.seed" &> "$state_directory/munged.log" &
daemon_pids+=($!)
sleep 1
slurmctld -D &> "$state_directory/slurmctld.log" &
daemon_pids+=($!)
slurmd -D &> "$state_directory/slurmd.log" &
daemon_pids+=($!)
timeout 60 sh -c 'until sinfo -h -o %t 2> /dev/null | grep -qx idle; do sleep 1; done' || { tail "$state_directory"/*.log; exit 1; }

timeout -k 10 1800 "$@"
echo "Slurm completed $(squeue -h -t COMPLETED | wc -l) jobs"
