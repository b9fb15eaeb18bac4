#!/bin/bash
# install.sh install|uninstall DESTDIR PREFIX PLUGINDIR: the one list of installed files, for make and for the packages.
set -euo pipefail
cd "$(dirname "$0")/.."
action=$1 destdir=$2 prefix=$3 plugindir=$4
made=$(mktemp -d)
trap 'rm -rf "$made"' EXIT

# Each file's source, and where it goes.
files=(
    target/release/libspank_ucx_check.so "$plugindir/spank_ucx_check.so"
    target/release/ucx-check "$prefix/bin/ucx-check"
    "$made/ucx-check.1" "$prefix/share/man/man1/ucx-check.1"
    "$made/ucx-check-faults.7" "$prefix/share/man/man7/ucx-check-faults.7"
    "$made/spank_ucx_check.8" "$prefix/share/man/man8/spank_ucx_check.8"
    "$made/ucx-check.bash" "$prefix/share/bash-completion/completions/ucx-check"
    "$made/_ucx-check" "$prefix/share/zsh/site-functions/_ucx-check"
    "$made/ucx-check.fish" "$prefix/share/fish/vendor_completions.d/ucx-check.fish"
    "$made/ucx-check.conf" "$prefix/share/ucx-check/ucx-check.conf"
    slurm.conf.example "$prefix/share/ucx-check/slurm.conf.example"
    LICENSE "$prefix/share/doc/ucx-check/copyright"
)
if [[ $action == install ]]; then
    [[ -x target/release/ucx-check ]] || { echo "Nothing is built yet: run make first." >&2; exit 1; }
    target/release/ucx-check generate "$made"
    # Switched off, so that installing changes no job.
    sed "s,^optional .*,# optional $plugindir/spank_ucx_check.so mode=audit," plugstack.conf.example >"$made/ucx-check.conf"
fi
[[ $action == install || $destdir ]] || packaging/still-listed.sh

for ((i = 0; i < ${#files[@]}; i += 2)); do
    target=$destdir${files[i + 1]}
    if [[ $action == uninstall ]]; then
        rm -fv "$target"
        continue
    fi
    mode=644
    [[ $target != */bin/ucx-check ]] || mode=755
    # By rename: slurmd keeps the plugin mapped, and would crash if its file were overwritten.
    install -D -m $mode "${files[i]}" "$target.new"
    mv -f "$target.new" "$target"
    echo "installed $target"
done
if [[ $action == uninstall ]]; then
    rmdir "$destdir$prefix/share/ucx-check" "$destdir$prefix/share/doc/ucx-check" 2>/dev/null || true
fi
