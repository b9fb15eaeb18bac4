#!/bin/bash
# A real, throw-away Slurm cluster in private namespaces. Needs root. It reads nothing of the machine's own Slurm
# configuration, and has no route to any network.
#
#   cluster.sh serve              start it, print "ready", and take it down when standard input closes
#   cluster.sh exec NODE CMD...   run as root on NODE (ctl, n1, n2, ec0, ...)
#   cluster.sh user NODE CMD...   run as nobody, in $LAB/work
#
# LAB          an empty directory that every node will see, holding this script; removed at the end
# LAB_ROOT     the root file system that holds Slurm (default /)
# LAB_NODES    static nodes (default "n1 n2")
# LAB_CLOUD    State=CLOUD nodes, which are in no /etc/hosts
# LAB_CONF     more lines for slurm.conf
# LAB_CTLD     more SlurmctldParameters
# LAB_STACKS   a directory that the nodes have as /run/stacks
# LAB_EXAMPLE  a slurm.conf to use as it is, with the nodes' /etc/slurm and /var made private for it
#
# $LAB/prefix, if it exists, names where Slurm is installed, in place of the root's own.
# ctl is 10.77.0.10 and fd77::10, and the nodes follow. $LAB/NODE/{hosts,resolv.conf,nsswitch.conf} are a node's files
# in /etc; edit them in place. $LAB/etc/plugstack.conf is read again for each step.
set -euo pipefail
root=${LAB_ROOT:-/} nodes=${LAB_NODES-n1 n2} cloud=${LAB_CLOUD-}
prefix=$(cat "$LAB/prefix" 2>/dev/null || true)
clean_env=(env -i "PATH=$LAB/bin:${prefix:+$prefix/sbin:$prefix/bin:}/usr/sbin:/usr/bin:/sbin:/bin" "SLURM_CONF=$LAB/etc/slurm.conf" "LAB=$LAB")

die() { echo "cluster.sh: $*" >&2; exit 1; }
retry() {
    local end=$((SECONDS + 60))
    until "$@"; do
        ((SECONDS < end)) || die "timed out: $*"
        sleep 0.03
    done
}

# The pid of a node's init; fails if that pid has since become another process.
pid_of() {
    local pid
    read -r pid 2>/dev/null <"$LAB/$1/pid" || return
    grep -qzxF "$LAB/$1/boot" "/proc/$pid/cmdline" 2>/dev/null && echo "$pid"
}

enter() {
    local pid
    pid=$(pid_of "$1") || die "$1 is not up"
    nsenter -t "$pid" -m -u -i -n -p -r -w "${clean_env[@]}" "${@:2}"
}

# Runs as pid 1 of a node, so that killing it ends everything there.
node_init() {
    local name=$1 r=${root%/} pid path
    read -r pid _ </proc/self/stat
    echo "$name" >/proc/sys/kernel/hostname
    ip link set lo up
    cd "$LAB"
    # It may lie under /tmp, which is about to be covered.
    [[ -z ${LAB_STACKS-} ]] || exec 8<"$LAB_STACKS"
    [[ -z $r ]] || { mount --bind "$r" "$r"; mount --rbind /dev "$r/dev"; }
    mount -t proc proc "$r/proc"
    mount -t sysfs -o ro sysfs "$r/sys"
    for path in dev/shm tmp var/tmp; do mount -t tmpfs -o mode=1777 tmpfs "$r/$path"; done
    for path in run ${LAB_EXAMPLE:+var/spool var/log}; do mount -t tmpfs -o mode=755 tmpfs "$r/$path"; done
    mkdir -p "$r/run/munge" "$r$LAB"
    [[ -z ${LAB_STACKS-} ]] || mount --no-canonicalize --mkdir --bind /proc/self/fd/8 /run/stacks
    exec 8<&-
    [[ $prefix ]] || ln -s "$LAB/munge.sock" "$r/run/munge/munge.socket.2"
    mount --no-canonicalize --bind . "$r$LAB"
    for path in hosts resolv.conf nsswitch.conf; do
        [[ -e $r/etc/$path ]] || touch "$r/etc/$path"
        mount --bind "$r$LAB/$name/$path" "$r/etc/$path"
    done
    [[ -z $prefix ]] || mount --bind "$LAB/etc/passwd" /etc/passwd
    if [[ ${LAB_EXAMPLE-} ]]; then
        install -d -o slurm "$r/var/spool/slurmctld" "$r/var/log/slurm"
        install -d "$r/var/spool/slurmd"
    fi
    # UCX takes equal boot ids to mean the same host.
    mount --bind "$r$LAB/$name/boot_id" "$r/proc/sys/kernel/random/boot_id"
    # The pid is given only after the last exec, during which pid_of would not know the process.
    # After `&` a daemon would ignore two signals that it does not under systemd, and Slurm 26.05 passes that on to tasks.
    # shellcheck disable=SC2016
    exec "${clean_env[@]}" chroot "$root" bash -c 'cd "$LAB/work"; echo "$1" >"${0%/*}/pid"
        while read -r cmd; do env --default-signal=INT,QUIT $cmd & done <>"$0"' "$LAB/$name/boot" "$pid"
}

start_node() {
    mkdir -p "$LAB/$1/spool"
    mkfifo -m 600 "$LAB/$1/boot"
    cp "$LAB/etc/hosts" "$LAB/$1/hosts"
    echo "nameserver 127.0.0.1" >"$LAB/$1/resolv.conf"
    printf '%s: files\n' passwd group hosts >"$LAB/$1/nsswitch.conf"
    cat /proc/sys/kernel/random/uuid >"$LAB/$1/boot_id"
    setsid unshare -m -u -i -n -p -f "$LAB/cluster.sh" _init "$1" </dev/null >"$LAB/$1/console" 2>&1 &
    disown
}

plug_in() {
    local pid
    pid=$(pid_of "$1")
    printf '%s\n' "link add v$2 type veth peer name eth0 netns $pid" "link set v$2 master br0 up" |
        nsenter -t "$(pid_of switch)" -n ip -batch -
    printf '%s\n' "addr add 10.77.0.$2/24 dev eth0" "addr add fd77::$2/64 dev eth0 nodad" "link set eth0 up" |
        nsenter -t "$pid" -n ip -batch -
}

write_slurm_conf() {
    cat <<END
ClusterName=lab
SlurmctldHost=ctl(10.77.0.10)
SlurmUser=root
StateSaveLocation=$LAB/ctl/spool
SlurmdSpoolDir=$LAB/%n/spool
SlurmctldPidFile=/run/slurmctld.pid
SlurmdPidFile=/run/slurmd.pid
SlurmctldLogFile=$LAB/ctl/slurmctld.log
SlurmdLogFile=$LAB/%n/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1,bf_interval=1
SlurmdParameters=config_overrides
SlurmctldParameters=idle_on_node_suspend${LAB_CTLD:+,$LAB_CTLD}
MpiDefault=none
MailProg=/bin/true
ReturnToService=2
KillWait=1
${LAB_CONF-}
END
    [[ -z $nodes ]] || printf '%s\n' "NodeName=${nodes// /,} CPUs=4" "PartitionName=main Nodes=${nodes// /,} Default=YES"
    [[ -z $cloud ]] || printf '%s\n' "ResumeProgram=$LAB/etc/resume" SuspendProgram=/bin/true SuspendTime=3600 \
        ResumeTimeout=120 "NodeName=${cloud// /,} CPUs=4 State=CLOUD" "PartitionName=cloud Nodes=${cloud// /,}"
}

write_config() {
    local name n=10
    echo "127.0.0.1 localhost" >"$LAB/etc/hosts"
    for name in ctl $nodes $cloud; do
        echo "10.77.0.$n $name" >>"$LAB/etc/addresses"
        [[ " $cloud " == *" $name "* ]] || echo "10.77.0.$n $name" >>"$LAB/etc/hosts"
        n=$((n + 1))
    done
    touch "$LAB/etc/plugstack.conf"
    # Slurm takes any device for a GPU.
    [[ ${LAB_CONF-} != *GresTypes=gpu* ]] || echo "Name=gpu File=/dev/full" >"$LAB/etc/gres.conf"
    # Slurm 26.05 wants a login shell for the job's user.
    sed '/^nobody:/s,[^:]*$,/bin/bash,' /etc/passwd >"$LAB/etc/passwd"
    (umask 077 && head -c 128 /dev/urandom >"$LAB/etc/munge.key")
    # A node has no cgroup file system, so Slurm must not look for one.
    case $(chroot "$root" "${prefix:-/usr}/sbin/slurmd" -V) in
        *" 20."* | *" 21."*) ;;
        *" 22."* | *" 23."*) echo CgroupPlugin=cgroup/v1 ;;
        *) echo CgroupPlugin=disabled ;;
    esac >"$LAB/etc/cgroup.conf"
    if [[ ${LAB_EXAMPLE-} ]]; then cat "$LAB_EXAMPLE"; else write_slurm_conf; fi >"$LAB/etc/slurm.conf"
    # With etc/no-nodeaddr, the controller is not told the addresses.
    cat >"$LAB/etc/resume" <<END
#!/bin/bash
export PATH=${prefix:-/usr}/bin:/usr/bin:/bin SLURM_CONF=$LAB/etc/slurm.conf
sleep 2 # A boot in the same second as the request is not believed.
for n in \$(scontrol show hostnames "\$1"); do
    addr=\$(grep " \$n\\\$" $LAB/etc/addresses)
    [[ -e $LAB/etc/no-nodeaddr ]] || scontrol update NodeName=\$n NodeAddr=\${addr% *} NodeHostname=\$n
    echo slurmd -D -b -N \$n >$LAB/\$n/boot
done
END
    chmod +x "$LAB/etc/resume"
}

start_munge() {
    echo "munged -F --force --num-threads=4 --socket=$2 --key-file=$LAB/etc/munge.key" \
        "--pid-file=/run/munged.pid --seed-file=/run/munged.seed" >"$LAB/$1/boot"
    retry enter "$1" test -S "$2"
}

listening() { [[ $(enter ctl ss -Hltn "sport = 6817") ]]; }
all_idle() { [[ $(enter ctl sinfo -h -n "${nodes// /,}" -o %t 2>/dev/null | sort -u) == idle ]]; }

up() {
    local name n=10
    mkdir -p "$LAB/etc"
    install -d -m 1777 "$LAB/work"
    write_config
    for name in switch ctl $nodes $cloud; do start_node "$name"; done
    for name in switch ctl $nodes $cloud; do retry pid_of "$name" >/dev/null; done
    nsenter -t "$(pid_of switch)" -n ip link add br0 up type bridge
    for name in ctl $nodes $cloud; do plug_in "$name" $((n++)); done
    if [[ $prefix ]]; then
        # Slurm 26.05 sends one credential to several nodes, which a shared munged takes for a replay.
        for name in ctl $nodes $cloud; do start_munge "$name" /run/munge/munge.socket.2; done
    else
        start_munge ctl "$LAB/munge.sock"
    fi
    echo slurmctld -D -i >"$LAB/ctl/boot"
    retry listening
    for name in $nodes; do echo slurmd -D -N "$name" >"$LAB/$name/boot"; done
    [[ -z $nodes ]] || retry all_idle
}

down() {
    local name pid pids=()
    trap '' INT TERM HUP PIPE
    [[ ${ready-} ]] || tail -n 5 "$LAB"/*/console >&2 || true
    # A node that is still starting has not written its pid yet.
    [[ ${ready-} ]] || sleep 1
    for name in switch ctl $nodes $cloud; do
        if pid=$(pid_of "$name"); then
            kill -KILL "$pid"
            pids+=("$pid")
        fi
    done
    for pid in "${pids[@]}"; do retry test ! -e "/proc/$pid/ns/mnt"; done
    rm -rf --one-file-system "$LAB"
}

case ${1-} in
    serve)
        [[ -f $LAB/cluster.sh ]] || die "LAB must be a throw-away directory that holds this script"
        trap down EXIT
        trap 'exit 1' INT TERM HUP
        ((EUID == 0)) || die "the lab needs root, to make namespaces"
        [[ ! $prefix =~ ^/(tmp|var/tmp|run)/ ]] || die "the nodes cannot see $prefix, since they have their own /tmp and /run"
        up
        ready=yes
        echo ready
        while read -r _; do :; done
        ;;
    exec) enter "${@:2}" ;;
    user) enter "$2" setpriv --reuid=nobody --regid=nogroup --clear-groups env USER=nobody "HOME=$LAB/work" "${@:3}" ;;
    _init) node_init "$2" ;;
    *) die "usage: serve | exec NODE CMD... | user NODE CMD..." ;;
esac
