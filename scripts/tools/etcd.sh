# shellcheck shell=bash
# The versions of etcd that the tests run against.

ETCD_RELEASE=v3.6.4

unpack_debian_etcd() {
        say "Fetching the etcd of Debian $1"
        unpack_debian "$1" etcd-server etcd-client && mv tree/usr/bin/* out/
}

# Stable's 3.5 is too old to meet 3.6. The testing suite may move on from 3.5 at any time.
unpack_latest_3_5() {
        unpack_debian_etcd forky && [[ $(out/etcd --version) == "etcd Version: 3.5."* ]]
}

unpack_released_etcd() {
        local name url=https://github.com/etcd-io/etcd/releases/download/$ETCD_RELEASE

        name=etcd-$ETCD_RELEASE-linux-$(dpkg --print-architecture)
        curl --fail --silent --show-error --location --connect-timeout 10 --max-time 600 --fail-early \
                --remote-name-all "$url/SHA256SUMS" "$url/$name.tar.gz" &&
                quietly sha256sum --check --ignore-missing SHA256SUMS &&
                tar -xf "$name.tar.gz" && mv "$name/etcd" "$name/etcdctl" "$name/etcdutl" out/
}

# Puts etcd 3.4, the oldest that muster supports, first on the path.
provide_etcd() {
        cached etcd-3.4 unpack_debian_etcd bookworm || die "cannot fetch etcd"
        PATH=$CACHE/etcd-3.4:$PATH
        export ETCD_BINARIES=$CACHE/etcd-3.4/etcd
}

# Adds the newer versions that can be had to $ETCD_BINARIES, and names the others in $UNTESTED.
provide_newer_etcd() {
        local version
        cached etcd-3.5 unpack_debian_etcd trixie || [[ ${CI:-} != true ]] || die "cannot fetch etcd 3.5"
        cached etcd-3.5-latest unpack_latest_3_5 || true
        cached etcd-3.6 unpack_released_etcd || true
        for version in 3.5 3.5-latest 3.6; do
                if [[ -e $CACHE/etcd-$version ]]; then
                        ETCD_BINARIES+=:$CACHE/etcd-$version/etcd
                else
                        UNTESTED+=("etcd $version could not be fetched, so no test ran against it")
                fi
        done
}
