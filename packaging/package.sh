#!/bin/bash
# package.sh deb|rpm: pack what `make` built into target/. The version names the Slurm series of the plugin.
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022
series=$(target/release/ucx-check series target/release/libspank_ucx_check.so)
version=$(target/release/ucx-check --version | cut -d' ' -f2)
stage=$PWD/target/stage-$1
rm -rf "$stage"
# Every release of the series sorts below this.
beyond=$series.9999
# A Slurm in a prefix of its own is no package, and another may lie beside it.
tied=1
[[ ${SLURM_PREFIX:-/usr} == /usr ]] || tied=0

deb() {
    local root=$stage/debian/ucx-check arch depends breaks=() name
    arch=$(dpkg --print-architecture)
    packaging/install.sh install "$root" /usr "/usr/lib/$(cc -print-multiarch)/slurm" >/dev/null
    mv "$root/usr/share/zsh/site-functions" "$root/usr/share/zsh/vendor-completions"
    gzip -9n "$root"/usr/share/man/*/*
    install -D -m 644 "$root/usr/share/ucx-check/ucx-check.conf" "$root/etc/slurm/plugstack.conf.d/ucx-check.conf"
    mkdir "$root/DEBIAN"
    echo /etc/slurm/plugstack.conf.d/ucx-check.conf >"$root/DEBIAN/conffiles"
    echo "Source: ucx-check" >"$stage/debian/control"
    depends=$(cd "$stage" && dpkg-shlibdeps --warnings=0 -O "$root/usr/bin/ucx-check" "$root"/usr/lib/*/slurm/*.so)
    depends=${depends#*=}
    # Debian's name for the package that every Slurm host has, and SchedMD's.
    for name in slurm-wlm-basic-plugins slurm-smd; do
        ((tied)) || break
        breaks+=("$name (<< $series)" "$name (>> $beyond)")
        if [[ $(dpkg-query -W -f '${db:Status-Status} ${Version}' $name 2>/dev/null) == "installed $series."* ]]; then
            depends+=", $name (>= $series), $name (<< $beyond)"
        fi
    done
    sed "s/@VERSION@/$version+slurm$series/; s/@ARCH@/$arch/; s/@DEPENDS@/$depends/; s/@SERIES@/$series/
        s/@BREAKS@/$(IFS=,; echo "${breaks[*]}")/; /^Breaks: $/d" packaging/control >"$root/DEBIAN/control"
    # shellcheck disable=SC2016
    sed '2a [ "$1" = remove ] || exit 0' packaging/still-listed.sh >"$root/DEBIAN/prerm"
    chmod 755 "$root/DEBIAN/prerm"
    rm -f target/ucx-check_*.deb
    dpkg-deb --root-owner-group --build "$root" "target/ucx-check_$version+slurm${series}_$arch.deb"
}

rpm() {
    command -v rpmbuild >/dev/null || scripts/install-packages.sh package
    rm -f target/ucx-check-*.rpm
    rpmbuild --quiet -bb --define "_topdir $stage" --define "_rpmdir $PWD/target" --define "project $PWD" \
        --define "_build_name_fmt %%{NAME}-%%{VERSION}-%%{RELEASE}.%%{ARCH}.rpm" \
        --define "ucx_check_version $version" --define "series $series" --define "beyond $beyond" \
        --define "tied $tied" packaging/ucx-check.spec
    ls target/ucx-check-*.rpm
}

case $1 in
    deb) deb ;;
    rpm) rpm ;;
esac
rm -rf "$stage"
