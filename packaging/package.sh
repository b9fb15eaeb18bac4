#!/bin/bash
# package.sh deb|rpm: pack what `make` built into target/. The version names the Slurm series of the plugin.
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022
series=$(target/release/ucx-check series target/release/libspank_ucx_check.so)
version=$(target/release/ucx-check --version | cut -d' ' -f2)
stage=$PWD/target/stage-$1
rm -rf "$stage"

deb() {
    local root=$stage/debian/ucx-check arch libraries
    arch=$(dpkg --print-architecture)
    packaging/install.sh install "$root" /usr "/usr/lib/$(cc -print-multiarch)/slurm" >/dev/null
    mv "$root/usr/share/zsh/site-functions" "$root/usr/share/zsh/vendor-completions"
    gzip -9n "$root"/usr/share/man/*/*
    install -D -m 644 "$root/usr/share/ucx-check/ucx-check.conf" "$root/etc/slurm/plugstack.conf.d/ucx-check.conf"
    mkdir "$root/DEBIAN"
    echo /etc/slurm/plugstack.conf.d/ucx-check.conf >"$root/DEBIAN/conffiles"
    echo "Source: ucx-check" >"$stage/debian/control"
    libraries=$(cd "$stage" && dpkg-shlibdeps --warnings=0 -O "$root/usr/bin/ucx-check" "$root"/usr/lib/*/slurm/*.so)
    sed "s/@VERSION@/$version+slurm$series/; s/@ARCH@/$arch/; s/@DEPENDS@/${libraries#*=}/; s/@SERIES@/$series/" \
        packaging/control >"$root/DEBIAN/control"
    rm -f target/ucx-check_*.deb
    dpkg-deb --root-owner-group --build "$root" "target/ucx-check_$version+slurm${series}_$arch.deb"
}

rpm() {
    command -v rpmbuild >/dev/null || scripts/install-packages.sh package
    rm -f target/ucx-check-*.rpm
    rpmbuild --quiet -bb --define "_topdir $stage" --define "_rpmdir $PWD/target" --define "project $PWD" \
        --define "_build_name_fmt %%{NAME}-%%{VERSION}-%%{RELEASE}.%%{ARCH}.rpm" \
        --define "ucx_check_version $version" --define "series $series" packaging/ucx-check.spec
    ls target/ucx-check-*.rpm
}

case $1 in
    deb) deb ;;
    rpm) rpm ;;
esac
rm -rf "$stage"
