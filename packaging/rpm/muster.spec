# Uses only rpm's own macros, so that it also builds, and is tested, where meson's and systemd's are missing.
Name:           muster
Version:        0.2.0
Release:        1%{?dist}
Summary:        Boots identical machines into one cluster
License:        Apache-2.0
Source0:        muster-%{version}.tar.xz

BuildRequires:  gcc
BuildRequires:  meson >= 0.61
BuildRequires:  python3
BuildRequires:  pkgconfig(blkid) >= 2.37
BuildRequires:  pkgconfig(expat)
BuildRequires:  pkgconfig(json-c) >= 0.14
BuildRequires:  pkgconfig(libcrypto) >= 3.0
BuildRequires:  pkgconfig(libcurl) >= 7.76
BuildRequires:  pkgconfig(libssl) >= 3.0
BuildRequires:  pkgconfig(libsystemd) >= 249
BuildRequires:  pkgconfig(libudev) >= 249
BuildRequires:  pkgconfig(mount) >= 2.37
BuildRequires:  pkgconfig(zlib)
Requires:       e2fsprogs
Requires:       gzip
Requires:       libcurl%{?_isa} >= 7.76
Requires:       systemd >= 249
Requires:       systemd-udev
Requires:       tar
Requires(post): systemd
Requires(preun): systemd
Recommends:     ca-certificates
Recommends:     xfsprogs
Suggests:       cryptsetup
Suggests:       mdadm

%description
At boot, muster gets a machine's data volumes mounted, makes the machine a
member of its cluster exactly once, and tells the cloud whether that worked.
Every machine of a group boots from the same image with the same
configuration.

%prep
%autosetup

%build
%set_build_flags
meson setup obj --buildtype=plain --prefix=%{_prefix} --sysconfdir=%{_sysconfdir} -Dwerror=false -Dtests=disabled
ninja -C obj %{?_smp_mflags}

%install
meson install -C obj --no-rebuild --destdir %{buildroot}
install -d %{buildroot}%{_sysconfdir}/muster/muster.conf.d

%check
obj/agent/muster --version

%post
# Installing enables the units and starts nothing. Upgrading restarts nothing.
systemd-sysusers muster.conf || :
journalctl --update-catalog || :
if [ "$1" -eq 1 ]; then
    systemctl --no-reload enable muster-ready.target || :
fi
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload || :
fi

%preun
# Only the agent's own processes stop. The engine and the mounts stay.
if [ "$1" -eq 0 ]; then
    systemctl --no-reload disable muster-ready.target || :
    if [ -d /run/systemd/system ]; then
        systemctl stop muster-cluster.service muster-hotplug.service muster-signal.service || :
    fi
fi

%postun
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload || :
fi

%files
%license LICENSE
%doc %{_datadir}/doc/muster
%dir %{_sysconfdir}/muster
%dir %{_sysconfdir}/muster/muster.conf.d
%{_bindir}/muster
%{_prefix}/lib/systemd/catalog/muster.catalog
%{_prefix}/lib/systemd/system/*
%{_prefix}/lib/systemd/system-preset/80-muster.preset
%{_prefix}/lib/sysusers.d/muster.conf
%{_datadir}/bash-completion/completions/muster
%{_datadir}/muster
%{_mandir}/man5/muster.conf.5*
%{_mandir}/man8/muster.8*

%changelog
* Thu Dec 31 2026 The muster project - 0.2.0-1
- See CHANGELOG.md in the source for the changes, and for how to upgrade.

* Fri Dec 25 2026 The muster project - 0.1.0-1
- First release.
