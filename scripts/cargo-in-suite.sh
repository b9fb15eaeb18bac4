#!/bin/bash
# cargo-in-suite.sh SUITE ARGUMENT...: run cargo inside a root of that Debian release, with no network, building into
# target/suites/SUITE/build. With only --sysroot, the plugin would still ask for this machine's newer glibc.
# It uses the release's own Rust where debian-root.sh installs one, and else this machine's rustup toolchain.
set -euo pipefail
cd "$(dirname "$0")/.."
suite=$1
shift
as_root=()
((EUID == 0)) || as_root=(sudo)
mkdir -p "target/suites/$suite" target/roots
root=$("${as_root[@]}" scripts/debian-root.sh "$suite")
exec 9>target/vendor.lock
flock 9
if [[ ! target/vendor/.done -nt Cargo.lock ]]; then
    cargo vendor --quiet --locked target/vendor >/dev/null
    touch target/vendor/.done
fi
exec 9>&-

# shellcheck disable=SC2016
"${as_root[@]}" unshare --mount --net bash -ec '
    root=$1 toolchain=$2 owner=$3 suite=$4
    shift 4
    mkdir -p "$root/src" "$root/opt/rust"
    mount --bind . "$root/src"
    mount --rbind /dev "$root/dev"
    mount -t proc proc "$root/proc"
    [[ -x $root/usr/bin/cargo ]] || mount --bind "$toolchain" "$root/opt/rust"
    exec chroot --userspec="$owner" "$root" /usr/bin/env -i -C /src PATH=/opt/rust/bin:/usr/bin:/bin \
        CARGO_HOME="/src/target/suites/$suite/home" CARGO_TARGET_DIR="/src/target/suites/$suite/build" \
        cargo --offline --locked --config "source.crates-io.replace-with=\"vendor\"" \
        --config "source.vendor.directory=\"/src/target/vendor\"" "$@"
' - "$root" "$(rustc --print sysroot)" "$(id -u):$(id -g)" "$suite" "$@"
