# shellcheck shell=bash disable=SC2034
# What the scripts install, by the names that Debian and Ubuntu share.

BUILD_PACKAGES=(
        gcc libc6-dev meson ninja-build pkg-config python3
        libblkid-dev libcurl4-openssl-dev libexpat1-dev libjson-c-dev libmount-dev libssl-dev libsystemd-dev
        libudev-dev zlib1g-dev
)
LAB_PACKAGES=(
        debhelper dpkg-dev rsync mmdebstrap debian-archive-keyring e2fsprogs fdisk mount qemu-system-x86
        qemu-utils socat libfaketime swtpm
)
TEST_PACKAGES=(
        libcmocka-dev python3-pytest python3-pytest-xdist python3-botocore python3-hcloud
        python3-yaml python3-prometheus-client
        curl ca-certificates openssl iproute2 strace
        nftables e2fsprogs xfsprogs fdisk gdisk cryptsetup-bin btrfs-progs dosfstools ntfs-3g mtools xorriso genisoimage
        debhelper dpkg-dev rsync git lintian mandoc
)
LINT_PACKAGES=(clang-format clang-tidy libcmocka-dev shellcheck flake8 mypy git)
FUZZ_PACKAGES=(clang libclang-rt-dev)
