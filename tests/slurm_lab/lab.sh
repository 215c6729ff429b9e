#!/bin/bash
# Run a real Slurm cluster on one machine, and play a scenario on it. run.sh is the way in.
#
#   sudo ./lab.sh SCRATCH_DIR SCENARIO_FILE [ARGUMENT...]      the arguments go to the scenario's play()
#
# Installs nothing. Needs root and these Debian packages (22.05 on Debian 12, 24.11 on Debian 13):
#   slurmctld slurmd slurmdbd slurm-client munge mariadb-server iproute2 procps tzdata
# With Debian 13's libmariadb3 11.8.9, slurmdbd dies at start (MySQL error 5027); Debian 12's
# libmariadb.so.3 works in its place.
# apt starts these services on install unless policy-rc.d forbids it; the lab does not use them.
#
# Everything runs in private network, mount, UTS and PID namespaces. The only interface is a
# private loopback; /etc/slurm, /var/log, /var/spool and the user list are private views
# of SCRATCH_DIR. Each fake node is a slurmd in a PID namespace of its own, so it can hang or die
# as a whole. No cgroup is used. Every daemon is stopped by its pid on exit.
set -u
export PATH=/usr/sbin:/usr/bin:/sbin:/bin LC_ALL=C.UTF-8

die() { echo "lab.sh: $*" >&2; exit 1; }

if [ -z "${LAB_INSIDE:-}" ]; then
    [ $# -ge 2 ] || die "usage: lab.sh SCRATCH_DIR SCENARIO_FILE [ARGUMENT...]"
    [ "$(id -u)" = 0 ] || die "needs root (namespaces, and jobs run as several users)"
    for tool in slurmctld slurmd slurmdbd sacct munged mariadbd mariadb-install-db ip ps unshare setpriv; do
        command -v $tool >/dev/null || die "$tool is missing; the packages are listed at the top of this file"
    done
    [ -z "$(ls -A "$1" 2>/dev/null)" ] || die "$1 is not empty"
    mkdir -p "$1"
    cp "$2" "$1/scenario.sh" || die "no scenario file"
    exec env -i LAB_INSIDE=1 unshare --net --mount --uts --ipc --pid --fork --kill-child --mount-proc \
        bash "$(realpath "$0")" "$(realpath "$1")" "${@:3}"
fi
[ $$ = 1 ] || die "LAB_INSIDE is for the script's own use"

# ---------------------------------------------------------------- private view of the machine
mount -t tmpfs tmpfs /run
L=/run/lab; mkdir -p $L /run/munge; mount --bind "$1" $L; cd $L || exit 1
# The scenario sets CLUSTER, ZONE, FIRST_JOB, NODES, PARTITIONS, USERS and defines play().
. $L/scenario.sh
export TZ=$ZONE
mkdir -p etc home log/slurm spool/slurmctld db dev
chmod 755 $L
ip link set lo up
ip addr add 127.0.0.2/8 dev lo # getaddrinfo(AI_ADDRCONFIG) fails when 127.0.0.1 is the only address
echo ctl >/proc/sys/kernel/hostname
declare -A NODE_PID=() DAEMON_PID=()
ALL_NODES=(); for spec in "${NODES[@]}"; do ALL_NODES+=("${spec%% *}"); done

echo "127.0.0.1 localhost ctl ${ALL_NODES[*]}" >hosts
grep -E '^(root|nobody):' /etc/passwd >passwd; grep -E '^(root|nogroup):' /etc/group >group
uid=2001
for entry in "${USERS[@]}"; do
    u=${entry%:*}
    echo "$u:x:$uid:$uid::$L/home/$u:/bin/bash" >>passwd; echo "$u:x:$uid:" >>group
    install -d -o $uid -g $uid home/$u; uid=$((uid + 1))
done
for f in hosts passwd group; do mount --bind $f /etc/$f; done
mount --bind etc /etc/slurm; mount --bind log /var/log; mount --bind spool /var/spool

# ---------------------------------------------------------------- configuration
cat >etc/slurm.conf <<CONF
ClusterName=$CLUSTER
SlurmctldHost=ctl(127.0.0.1)
SlurmctldPort=16817
SlurmUser=root
AuthType=auth/munge
# A requeued job waits cred_expire+1 seconds (default 120) before it is eligible again.
AuthInfo=cred_expire=10
StateSaveLocation=/var/spool/slurmctld
SlurmdSpoolDir=/var/spool/slurmd-%n
SlurmctldPidFile=/run/slurmctld.pid
SlurmdPidFile=/run/slurmd-%n.pid
SlurmctldLogFile=/var/log/slurm/slurmctld.log
SlurmdLogFile=/var/log/slurm/slurmd-%n.log
SlurmdParameters=config_overrides
# Default 300.
SlurmdTimeout=20
MessageTimeout=5
KillWait=3
ReturnToService=1
MinJobAge=3600
FirstJobId=$FIRST_JOB
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=1000
SchedulerType=sched/backfill
SchedulerParameters=sched_interval=2,bf_interval=5,batch_sched_delay=0
PriorityType=priority/multifactor
PriorityWeightQOS=10000
PreemptType=preempt/qos
PreemptMode=REQUEUE
GresTypes=gpu
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=127.0.0.1
AccountingStoragePort=16819
AccountingStorageTRES=gres/gpu,gres/gpu:h100,gres/gpu:a100
AccountingStorageEnforce=associations,qos
AccountingStoreFlags=job_comment
JobAcctGatherType=jobacct_gather/linux
JobAcctGatherFrequency=10
JobAcctGatherParams=OverMemoryKill
JobCompType=jobcomp/filetxt
JobCompLoc=/var/log/slurm/jobcomp.log
CONF
port=17001
for spec in "${NODES[@]}"; do
    read -r name type count <<<"$spec"; gres=
    if [ -n "$type" ]; then
        gres=" Gres=gpu:$type:$count"
        echo "NodeName=$name Name=gpu Type=$type File=$L/dev/nvidia[0-$((count - 1))]" >>etc/gres.conf
    fi
    echo "NodeName=$name NodeAddr=127.0.0.1 Port=$((port++)) CPUs=32 RealMemory=512000$gres" >>etc/slurm.conf
done
printf 'PartitionName=%s\n' "${PARTITIONS[@]}" >>etc/slurm.conf
for i in {0..7}; do mknod dev/nvidia$i c 1 3; done # copies of /dev/null stand in for GPUs
case $(slurmd -V) in *" 2"[0-3].*) echo CgroupPlugin=cgroup/v1 ;; *) echo CgroupPlugin=disabled ;; esac >etc/cgroup.conf
cat >etc/slurmdbd.conf <<CONF
DbdHost=ctl
DbdAddr=127.0.0.1
DbdPort=16819
SlurmUser=root
AuthType=auth/munge
PidFile=/run/slurmdbd.pid
LogFile=/var/log/slurm/slurmdbd.log
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StoragePort=13306
StorageUser=root
CONF
chmod 600 etc/slurmdbd.conf
# train SECONDS [SECONDS_WHEN_RESTARTED]: the stand-in for a training program.
cat >etc/train <<'SH'
#!/bin/sh
[ "${SLURM_RESTART_COUNT:-0}" -gt 0 ] && [ $# -gt 1 ] && shift
echo "rank ${SLURM_PROCID:-0} started, restart count ${SLURM_RESTART_COUNT:-0}"
exec sleep "$1"
SH
chmod 755 etc/train

# ---------------------------------------------------------------- verbs for scenarios
note() { echo "$(date -u +%FT%T.%3NZ) $*" | tee -a $L/actions.log >&2; }
act() { note "root runs: ${*@Q}"; "$@"; }
as() { local u=$1; shift; (cd $L/home/$u && HOME=$L/home/$u USER=$u PATH=$PATH:/etc/slurm setpriv --reuid $u --regid $u --clear-groups "$@"); }
# submit USER NAME SCRIPT [sbatch options]: leaves the job id in $J.
submit() {
    local u=$1 name=$2 script=$3; shift 3
    J=$(printf '#!/bin/bash\n%s\n' "$script" | as $u sbatch --parsable -J "$name" "$@")
    note "$u submits $J name=${name@Q} options=[$*] script=${script@Q}"
}
await() { local i; for ((i = 0; i < 150; i++)); do "$@" && return; sleep 1; done; note "GAVE UP waiting for: $*"; }
job_is() { squeue -h -t all -j $1 -o %T | grep -qxE "$2"; }
job_done() { [ -z "$(squeue -h -j $1 -o %T)" ]; }
job_restarted() { scontrol -o show job $1 | grep -qE "JobState=(RUNNING|COMPLETED) .* Restarts=${2:-1} "; }
node_is() { sinfo -h -n $1 -o %T | grep -qE "$2"; }
running() { local j; for j; do await job_is $j RUNNING; done; }
finished() { local j; for j; do await job_done $j; done; }
family() { local p; echo $1; for p in $(ps -o pid= --ppid $1); do family $p; done; }
node_start() {
    unshare --uts --pid --fork --kill-child --mount-proc bash -c \
        'echo $0 >/proc/sys/kernel/hostname; slurmd -D -N $0 "$@" & wait' "$@" >/dev/null 2>&1 &
    NODE_PID[$1]=$!; disown
}
node_kill() { [ -z "${NODE_PID[$1]:-}" ] || kill -KILL $(family ${NODE_PID[$1]}) 2>/dev/null; NODE_PID[$1]=; }
node_crash() { note "FAULT $1 dies (all its processes killed)"; node_kill $1; }
node_boot() { node_kill $1; sleep 1; note "$1 boots"; node_start $1 -b; }
node_repair() { node_boot $1; sleep 3; node_is $1 'down|drain' && act scontrol update nodename=$1 state=RESUME; }
daemon() { local name=$1; shift; "$@" >>$L/$name.out 2>&1 & DAEMON_PID[$name]=$!; }
stop() { [ -z "${DAEMON_PID[$1]:-}" ] || { kill ${DAEMON_PID[$1]}; wait ${DAEMON_PID[$1]}; }; DAEMON_PID[$1]=; }
quiet() { "$@" >/dev/null 2>&1; }
controller_start() { daemon slurmctld slurmctld -D; await quiet sinfo; }
cleanup() {
    local x
    for x in "${!NODE_PID[@]}"; do node_kill $x; done
    for x in slurmctld slurmdbd mariadb munge; do stop $x; done
}
trap cleanup EXIT; trap 'exit 130' INT TERM

# ---------------------------------------------------------------- start
(umask 077; head -c 128 /dev/urandom >munge.key)
daemon munge munged -F -f --key-file=$L/munge.key --seed-file=$L/munge.seed --pid-file=/run/munged.pid
mariadb-install-db --no-defaults --user=root --datadir=$L/db --skip-test-db >mariadb-install.out 2>&1
daemon mariadb mariadbd --no-defaults --user=root --datadir=$L/db --socket=/run/mariadb.sock \
    --bind-address=127.0.0.1 --port=13306 --skip-grant-tables --innodb-flush-log-at-trx-commit=0
await test -S /run/mariadb.sock
daemon slurmdbd slurmdbd -D
sleep 5; kill -0 ${DAEMON_PID[slurmdbd]} || die "slurmdbd did not start; see slurmdbd.out"
await quiet sacctmgr -n show cluster
{
    sacctmgr -i add cluster $CLUSTER
    sacctmgr -i add qos low Priority=10 PreemptMode=requeue
    sacctmgr -i add qos spot Priority=1 PreemptMode=cancel
    sacctmgr -i add qos high Priority=100 Preempt=low,spot
    for entry in "${USERS[@]}"; do
        sacctmgr -i add account ${entry#*:}
        sacctmgr -i add user ${entry%:*} Account=${entry#*:} QOS=normal,low,spot,high DefaultQOS=normal
    done
} >sacctmgr.out 2>&1
controller_start
for n in "${ALL_NODES[@]}"; do node_start $n; done
for n in "${ALL_NODES[@]}"; do await node_is $n '^idle$'; done
note "cluster $CLUSTER is up: $(sinfo -V), time zone $ZONE"

play "${@:2}" || die "the scenario failed"
if grep -q 'GAVE UP' $L/actions.log; then die "the scenario did not play as written; see $1/actions.log"; fi
