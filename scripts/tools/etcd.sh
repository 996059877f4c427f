# shellcheck shell=bash
# The versions of etcd that the tests run against.

declare -A ETCD_RELEASES=([3.6]=v3.6.14 [3.7]=v3.7.1)

unpack_debian_etcd() {
        say "Fetching the etcd of Debian $1"
        unpack_debian "$1" etcd-server etcd-client && mv tree/usr/bin/* out/
}

# Stable's 3.5 is too old to meet 3.6. The testing suite may move on from 3.5 at any time.
unpack_latest_3_5() {
        unpack_debian_etcd forky && [[ $(out/etcd --version) == "etcd Version: 3.5."* ]]
}

unpack_released_etcd() {
        local name url=https://github.com/etcd-io/etcd/releases/download/$1

        name=etcd-$1-linux-$(dpkg --print-architecture)
        curl --fail --silent --show-error --location --connect-timeout 10 --max-time 600 --fail-early \
                --remote-name-all "$url/SHA256SUMS" "$url/$name.tar.gz" &&
                quietly sha256sum --check --ignore-missing SHA256SUMS &&
                tar -xf "$name.tar.gz" && mv "$name/etcd" "$name/etcdctl" "$name/etcdutl" out/
}

# etcd_directory VERSION: prints where its etcd, etcdctl and etcdutl are. For 3.6, $ETCD_3_6 may name the place.
etcd_directory() {
        local given=ETCD_${1//[.-]/_}

        if [[ -n ${!given:-} ]]; then
                [[ -x ${!given}/etcd ]] && realpath "${!given}"
                return
        fi
        case $1 in
        3.4) cached etcd-3.4 unpack_debian_etcd bookworm ;;
        3.5) cached etcd-3.5 unpack_debian_etcd trixie ;;
        3.5-latest) cached etcd-3.5-latest unpack_latest_3_5 ;;
        3.6 | 3.7) cached "etcd-$1" unpack_released_etcd "${ETCD_RELEASES[$1]}" ;;
        *) false ;;
        esac >&2 && echo "$CACHE/etcd-$1"
}

# Puts the etcd of most tests first on the path: $MAIN_ETCD, or 3.4, the oldest that muster supports.
provide_etcd() {
        local main oldest
        oldest=$(etcd_directory 3.4) || die "cannot fetch etcd"
        main=$(etcd_directory "${MAIN_ETCD:-3.4}") || die "cannot find or fetch etcd $MAIN_ETCD"
        PATH=$main:$PATH
        export ETCD_BINARIES=$oldest/etcd
}

# Adds the newer versions that can be had to $ETCD_BINARIES, and names the others in $UNTESTED.
provide_newer_etcd() {
        local version directory
        for version in 3.5 3.5-latest 3.6 3.7; do
                if directory=$(etcd_directory "$version"); then
                        ETCD_BINARIES+=:$directory/etcd
                else
                        [[ $version != 3.5 || ${CI:-} != true ]] || die "cannot fetch etcd 3.5"
                        UNTESTED+=("etcd $version could not be fetched, so no test ran against it")
                fi
        done
}
