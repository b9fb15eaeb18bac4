#!/bin/bash
# guest.sh ROOT LAB: run LAB/test.sh as root in a throw-away QEMU guest, for what needs a kernel of its own: Soft-RoCE,
# cgroups, and a hard limit that can be raised. The guest sees the Debian root ROOT as / and LAB as /lab, changes
# neither, and has no network device. Its output is streamed. It is emulated, so it needs no /dev/kvm.
set -euo pipefail
root=$1 lab=$2
kernel=${root%/*}/kernel
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# Debian's kernel, unpacked here so that the emulated processor need not do it.
fetch_kernel() {
    local image skip
    rm -rf "$kernel"
    mkdir -p "$kernel"
    (cd "$scratch" && apt-get -qq -o APT::Sandbox::User=root download \
        "$(apt-cache depends linux-image-amd64 | awk '/Depends: linux-image/ { print $2 }')")
    dpkg -x "$scratch"/linux-image-*.deb "$kernel"
    [[ -d $kernel/lib ]] || ln -s usr/lib "$kernel/lib"
    depmod -b "$kernel" "$(ls "$kernel/lib/modules")"
    image=$(echo "$kernel"/boot/vmlinuz-*)
    # The boot header gives the payload's offset and length.
    skip=$((($(od -An -tu1 -j497 -N1 "$image") + 1) * 512 + $(od -An -tu4 -j584 -N4 "$image")))
    dd if="$image" of="$scratch/payload" bs=1M iflag=skip_bytes,count_bytes skip=$skip \
        count=$(($(od -An -tu4 -j588 -N4 "$image") - 4)) status=none
    { xz -dc "$scratch/payload" 2>/dev/null || zstd -dc "$scratch/payload"; } >"$scratch/vmlinux"
    mv "$scratch/vmlinux" "$kernel/vmlinux"
}
exec 9>"$kernel.lock"
flock 9
[[ -f $kernel/vmlinux ]] || fetch_kernel >&2
exec 9>&-

initrd=$scratch/initrd
mkdir -p "$initrd"/{bin,dev,r,m}
cp /bin/busybox "$initrd/bin"
# --show-depends only prints; nothing is loaded on this machine.
modprobe -d "$kernel" -S "$(ls "$kernel/lib/modules")" -a --show-depends virtio_pci virtio_console 9pnet_virtio 9p overlay |
    awk '/^insmod/ && !seen[$2]++ { print $2 }' |
    nl -v 100 | while read -r number module; do xz -dcf "$module" >"$initrd/m/$number.ko"; done
cat >"$initrd/init" <<'END'
#!/bin/busybox sh
set -e
/bin/busybox --install -s /bin
mount -t devtmpfs dev /dev
for module in /m/*; do insmod $module; done
share() { mkdir -p $2; mount -t 9p -o trans=virtio,version=9p2000.L,msize=512000,ro,cache=loose $1 $2; }
share root /lower
mkdir /upper /work
mount -t overlay -o lowerdir=/lower,upperdir=/upper,workdir=/work overlay /r
cd /r
mount --move /dev dev
mkdir dev/pts dev/shm
mount -t proc proc proc; mount -t sysfs sys sys; mount -t devpts pts dev/pts; mount -t cgroup2 cg sys/fs/cgroup
mount -t tmpfs shm dev/shm; mount -t tmpfs tmp tmp; mount -t tmpfs -o mode=755 run run
ln -s /proc/self/fd dev/fd
share lab lab; share modules lib/modules
hostname vm; ip link set lo up
cp /bin/busybox run
mount --move . /
exec chroot . /run/busybox sh -c '
    export PATH=/lab/bin:/usr/sbin:/usr/bin:/sbin:/bin HOME=/root LAB=/lab
    until [ -e /dev/vport*p1 ]; do sleep 0.05; done
    /bin/bash /lab/test.sh </dev/null >/tmp/output 2>&1 &
    /usr/bin/tail -s 0.2 -n +1 -f --pid=$! /tmp/output >$(echo /dev/vport*p1)
    /run/busybox reboot -f'
END
chmod +x "$initrd/init"
(cd "$initrd" && find . | cpio -o -H newc --quiet) >"$scratch/initrd.cpio"

share() { echo "local,path=$2,mount_tag=$1,security_model=none,multidevs=remap,readonly=on"; }
timeout --foreground "${GUEST_SECONDS:-600}" qemu-system-x86_64 -accel tcg,thread=multi -cpu Nehalem -smp 2 -m 3072 -nodefaults -nic none -display none \
    -no-reboot -kernel "$kernel/vmlinux" -initrd "$scratch/initrd.cpio" \
    -append "console=ttyS0 quiet panic=-1 mitigations=off cryptomgr.notests no_timer_check tsc=reliable init_on_alloc=0" \
    -serial "file:$scratch/console" -device virtio-serial-pci -chardev file,id=out,path=/dev/stdout,append=on \
    -device virtserialport,chardev=out,nr=1 -virtfs "$(share root "$root")" -virtfs "$(share lab "$lab")" \
    -virtfs "$(share modules "$kernel/lib/modules")" </dev/null || echo "the guest did not end by itself" >&2
head -n 20 "$scratch/console" >&2
