# Packs what `make` built; run it with `make rpm`.
%global debug_package %{nil}
%global _build_id_links none
%global __os_install_post %{nil}

Name: ucx-check
Version: %{ucx_check_version}+slurm%{series}
Release: 1%{?dist}
Summary: Repairs, or explains, MPI launches that would fail under Slurm
License: MIT
%if %{tied}
Conflicts: slurm < %{series}
Conflicts: slurm > %{beyond}
%endif

%description
A SPANK plugin for Slurm %{series}, and a command. The plugin is installed
switched off; see spank_ucx_check(8).

%install
%{project}/packaging/install.sh install %{buildroot} /usr /usr/lib64/slurm >/dev/null
chmod 755 %{buildroot}/usr/lib64/slurm/spank_ucx_check.so
install -D -m 644 %{buildroot}/usr/share/ucx-check/ucx-check.conf %{buildroot}/etc/slurm/plugstack.conf.d/ucx-check.conf

%preun
[ "$1" = 0 ] || exit 0
%include %{project}/packaging/still-listed.sh

%files
%config(noreplace) /etc/slurm/plugstack.conf.d/ucx-check.conf
/usr/bin/ucx-check
/usr/lib64/slurm/spank_ucx_check.so
/usr/share/ucx-check
/usr/share/man/man?/*
/usr/share/bash-completion/completions/ucx-check
/usr/share/zsh/site-functions/_ucx-check
/usr/share/fish/vendor_completions.d/ucx-check.fish
%doc /usr/share/doc/ucx-check
