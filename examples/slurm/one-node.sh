#!/usr/bin/env bash
# A one-node Slurm on loopback, to try `sys-run --slurm` without a cluster. It runs until stopped.
#
#   apt-get install slurmctld slurmd slurm-client munge
#   examples/slurm/one-node.sh FOLDER [PORT]     # then, in another shell:
#   export SLURM_CONF=FOLDER/slurm.conf
#
# It touches nothing outside FOLDER, and runs jobs as the user who started it. Jobs in the
# partition `urgent` pre-empt those in `main`.
set -euo pipefail
PATH=$PATH:/usr/sbin
mkdir -p "${1:?Give a folder}"/{state,spool}
folder=$(realpath "$1") port=${2:-16817} user=$(id -un) cores=$(nproc)
export SLURM_CONF=$folder/slurm.conf

# The daemons listen wherever the machine's name leads.
address=$(getent ahostsv4 "$(hostname)" | awk 'NR == 1 {print $1}') || true
if [[ $address != 127.* ]]; then
    echo "This needs $(hostname) to name a loopback address, in /etc/hosts."
    exit 1
fi

(umask 077 && head -c 128 /dev/urandom >"$folder/munge.key")
cat >"$SLURM_CONF" <<EOF
ClusterName=one-node
SlurmctldHost=localhost($address)
SlurmctldPort=$port
SlurmdPort=$((port + 1))
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=$user
SlurmdUser=$user
AuthInfo=socket=$folder/munge.socket,cred_expire=5
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/spool
SlurmctldPidFile=$folder/slurmctld.pid
SlurmdPidFile=$folder/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
KillWait=${KILL_WAIT:-30}
NodeName=node NodeHostname=localhost NodeAddr=$address CPUs=$cores
PartitionName=main Nodes=node Default=YES PriorityTier=1
PartitionName=urgent Nodes=node PriorityTier=2
EOF

stop() {
    set +e
    # A job's own daemon lingers if the controller goes before it has reported.
    scancel --me
    for _ in {1..200}; do
        [[ $(squeue --noheader 2>/dev/null) ]] || break
        sleep 0.2
    done
    scontrol shutdown
    sleep 1
    kill $(jobs -p) 2>/dev/null
    wait
}
trap stop EXIT
munged --foreground --force --key-file="$folder/munge.key" --socket="$folder/munge.socket" \
    --pid-file="$folder/munged.pid" --seed-file="$folder/munge.seed" 2>"$folder/munged.log" &
until [[ -S $folder/munge.socket ]]; do
    kill -0 $! || exit 1
    sleep 0.1
done
slurmctld -D -c >"$folder/slurmctld.log" 2>&1 &
slurmd -D -N node >"$folder/slurmd.log" 2>&1 &
until [[ $(sinfo --noheader --partition=main --format=%t 2>/dev/null) == idle ]]; do
    kill -0 $! && ((SECONDS < 120)) || exit 1
    sleep 0.2
done
echo "Slurm is up: export SLURM_CONF=$SLURM_CONF"
wait -n
