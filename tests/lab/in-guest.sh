# shellcheck shell=bash
# What a test can use inside the guest. Soft-RoCE does not cross network namespaces, so n1 and n2 share one, and
# each has its own host name, IPC namespace and /dev/shm.
ulimit -l unlimited
ulimit -c 0
# The emulator keeps the code that it has translated by its address, so random addresses have it translate each process anew.
echo 0 >/proc/sys/kernel/randomize_va_space
# Without this, UCX's wire-up times out on Soft-RoCE.
export UCX_UD_VERBS_ETH_DGID_CHECK=n
modprobe dummy
ip link add eth0 type dummy
ip addr add 10.0.0.1/24 dev eth0
ip link set eth0 up

# What udev would do is done by hand.
rdma_up() {
    modprobe -a crc32_generic rdma_rxe rdma_ucm
    rdma link add rxe0 type rxe netdev eth0
    chmod 666 /dev/infiniband/*
}

# start_nodes MEMLOCK_KIB [WRAPPER...]: start or restart both slurmds with that limit.
start_nodes() {
    local node pid
    for node in n1 n2; do
        if pid=$(cat /run/slurmd-$node.pid 2>/dev/null); then
            kill "$pid"
            while [[ -e /proc/$pid/exe ]]; do sleep 0.1; done
        fi
        mkdir -p /var/spool/slurmd/$node
        install -d -m 1777 /tmp/$node
        unshare -uim --propagation unchanged bash -c "mount --make-rslave /; mount --make-rshared /; hostname $node
            mount -t tmpfs shm /dev/shm; ulimit -l $1; exec ${*:2} slurmd -N $node" &>/dev/null
    done
    for _ in {1..100}; do
        [[ $(sinfo -h -t idle -o %D) == 2 ]] && ss -Hltn | grep -q :7001 && ss -Hltn | grep -q :7002 && return
        sleep 0.2
    done
    tail /tmp/slurm*.log
    exit 1
}

# slurm_up [LINE...]: with more lines for slurm.conf.
slurm_up() {
    printf '127.0.0.1 localhost\n10.0.0.1 vm n1 n2\n' >/etc/hosts
    echo 'user1:x:2000:2000::/home/user1:/bin/bash' >>/etc/passwd
    echo 'user1:x:2000:' >>/etc/group
    install -d -o 2000 /home/user1
    mkdir -p /run/munge /var/spool/slurmctld /etc/slurm
    (umask 077 && head -c 128 /dev/urandom >/run/munge.key)
    munged -f --key-file /run/munge.key --log-file /run/munge.log --seed-file /run/munge.seed 2>/dev/null
    printf '%s\n' ClusterName=lab SlurmctldHost=vm SlurmUser=root StateSaveLocation=/var/spool/slurmctld \
        SlurmdSpoolDir=/var/spool/slurmd/%n TmpFS=/tmp/%n SlurmctldPidFile=/run/slurmctld.pid \
        SlurmdPidFile=/run/slurmd-%n.pid SlurmdLogFile=/tmp/slurmd-%n.log SlurmctldLogFile=/tmp/slurmctld.log \
        ProctrackType=proctrack/linuxproc TaskPlugin=task/none SelectType=select/cons_tres SelectTypeParameters=CR_Core \
        SlurmdParameters=config_overrides SchedulerParameters=batch_sched_delay=0,sched_interval=1 ReturnToService=2 \
        MessageTimeout=60 KillWait=1 MailProg=/bin/true "$@" "NodeName=n1 Port=7001 CPUs=8 RealMemory=1000" "NodeName=n2 Port=7002 CPUs=8 RealMemory=1000" \
        "PartitionName=p Nodes=n[1-2] Default=YES" >/etc/slurm/slurm.conf
    [[ -s /etc/slurm/cgroup.conf ]] || echo CgroupPlugin=cgroup/v1 >/etc/slurm/cgroup.conf
    slurmctld
    start_nodes unlimited
}

# An emulated processor is some ten times slower, and so is the deadline.
plugin() { echo "optional /lab/spank_ucx_check.so deadline=20s $*" >/etc/slurm/plugstack.conf; }
no_plugin() { : >/etc/slurm/plugstack.conf; }

packets() { cat /sys/class/infiniband/rxe0/ports/1/hw_counters/sent_pkts 2>/dev/null || echo 0; }

# try NAME COMMAND [UNTIL]: run it as a plain user, since root never feels the memlock limit, and print a section with
# its output. A job that hangs is ended once its output matches UNTIL.
try() {
    local before pid end=$((SECONDS + 180))
    before=$(packets)
    # A new file, before anything reads it. The last job's has its words, and its srun may still write there.
    rm -f /tmp/try
    touch /tmp/try
    setpriv --reuid 2000 --regid 2000 --clear-groups env HOME=/home/user1 USER=user1 \
        bash -c "cd; . /lab/job.sh; $2" >/tmp/try 2>&1 &
    pid=$!
    while kill -0 $pid 2>/dev/null && ((SECONDS < end)) && ! grep -aqE "${3:-^NEVER}" /tmp/try; do sleep 0.2; done
    # A test that waits for words which never come would only be slow. Without its last section, it fails.
    ((SECONDS < end)) || { echo "=== $1 was cut off"; cat /tmp/try; exit 1; }
    if [[ -e /run/slurmctld.pid ]]; then
        scancel --signal=KILL --full -u user1 2>/dev/null
        scancel -u user1
        while [[ $(squeue -h -u user1) ]]; do sleep 0.2; done
        sinfo -h -o %T | grep drain
    fi >/tmp/drained
    echo "=== $1"
    # A stack may print thousands of errors before our lines.
    awk 'NR <= 60 || /ucx-check:/' /tmp/try | cut -c 1-2000
    echo "packets=$(($(packets) - before)) drained=$(wc -l </tmp/drained)"
}
