# shellcheck shell=bash
# Shared by the scripts in this directory: installing, building and fetching. Leaves them in the checkout's root.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit
# shellcheck source=scripts/packages.sh
. scripts/packages.sh

CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/muster
ETCD_RELEASE=v3.6.4
# shellcheck disable=SC2034
PYTHON=/usr/bin/python3 # The one that sees the distribution's modules.
PATH=$PATH:/usr/sbin:/sbin
export PYTHONPATH=$PWD/tests

say() {
        printf '==> %s\n' "$*" >&2
}

die() {
        printf '%s: %s\n' "$0" "$*" >&2
        exit 1
}

# Prints the comment at the head of the calling script.
usage() {
        sed -n '2,/^[^#]/s/^# \?//p' "scripts/${0##*/}"
}

# Runs a command, and shows its output only if it fails.
quietly() {
        local output
        output=$("$@" 2>&1) || {
                printf '%s\n' "$output" | tail -n 60 >&2
                return 1
        }
}

install_packages() {
        local package missing=() as_root=()

        command -v apt-get >/dev/null || die "this needs Debian or Ubuntu; elsewhere, build with meson"
        for package; do
                [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
                        missing+=("$package")
        done
        ((${#missing[@]})) || return 0

        if ((EUID != 0)); then
                command -v sudo >/dev/null || die "as root, run: apt-get install ${missing[*]}"
                as_root=(sudo)
        fi
        say "Installing ${missing[*]}"
        # A third party's broken source fails the update, but need not fail the installation.
        quietly "${as_root[@]}" apt-get update || true
        quietly "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
                apt-get install --yes --no-install-recommends "${missing[@]}"
}

# build DIRECTORY [MESON-OPTION...]
build() {
        [[ -e $1/build.ninja ]] || quietly meson setup "$@"
        quietly ninja -C "$1"
}

build_agent() {
        say "Building muster"
        build build/plain -Dtests=disabled
        export MUSTER=$PWD/build/plain/agent/muster
}

# cached NAME FUNCTION [ARGUMENT...]: unless that has been done, calls the function in an empty directory, to
# make $CACHE/NAME out of what it leaves in ./out.
cached() {
        local target=$CACHE/$1
        shift
        mkdir -p "$CACHE"
        (
                flock 9
                [[ -e $target ]] && exit
                scratch=$(mktemp -d "$target.XXXXXX") || exit
                trap 'rm -rf "$scratch"' EXIT
                cd "$scratch" && mkdir out && "$@" && mv out "$target"
        ) 9>"$target.lock"
}

# Unpacked, not installed: that takes no root and starts no service. apt checks the archive's signature.
unpack_debian_etcd() {
        local suite=$1 keyring=/usr/share/keyrings/debian-archive-keyring.gpg
        local apt=(
                apt-get -o "Dir::Etc::SourceList=$PWD/sources.list" -o Dir::Etc::SourceParts=/nonexistent
                -o "Dir::State::Lists=$PWD/lists" -o Dir::State::status=/dev/null -o "Dir::Cache=$PWD"
                -o Acquire::Languages=none -o APT::Update::Error-Mode=any
        )

        say "Fetching the etcd of Debian $suite"
        if [[ ! -e $keyring ]]; then
                quietly apt-get download debian-archive-keyring && dpkg -x debian-archive-keyring_*.deb keys || return
                keyring=$PWD/keys$keyring
        fi
        mkdir -p lists/partial
        echo "deb [signed-by=$keyring] ${MUSTER_LAB_MIRROR:-http://deb.debian.org/debian} $suite main" >sources.list
        quietly "${apt[@]}" update && quietly "${apt[@]}" download etcd-server etcd-client &&
                dpkg -x etcd-server_*.deb tree && dpkg -x etcd-client_*.deb tree && mv tree/usr/bin/* out/
}

unpack_released_etcd() {
        local name url=https://github.com/etcd-io/etcd/releases/download/$ETCD_RELEASE

        name=etcd-$ETCD_RELEASE-linux-$(dpkg --print-architecture)
        curl --fail --silent --show-error --location --connect-timeout 10 --max-time 600 --fail-early \
                --remote-name-all "$url/SHA256SUMS" "$url/$name.tar.gz" &&
                quietly sha256sum --check --ignore-missing SHA256SUMS &&
                tar -xf "$name.tar.gz" && mv "$name/etcd" "$name/etcdctl" out/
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
        cached etcd-3.6 unpack_released_etcd || true
        for version in 3.5 3.6; do
                if [[ -e $CACHE/etcd-$version ]]; then
                        ETCD_BINARIES+=:$CACHE/etcd-$version/etcd
                else
                        UNTESTED+=("etcd $version could not be fetched, so no test ran against it")
                fi
        done
}

# python_tool NAME PROGRAM PYPI-PACKAGE CONDA-PACKAGE...: provides $CACHE/NAME/bin/PROGRAM. Such an environment
# cannot be moved, so it is made in place.
python_tool() {
        local home=$CACHE/$1
        mkdir -p "$CACHE"
        (
                flock 9
                [[ -x $home/bin/$2 ]] && exit
                say "Fetching $1"
                rm -rf "$home"
                if command -v micromamba >/dev/null; then
                        quietly micromamba create --yes --prefix "$home" --channel conda-forge "${@:4}"
                else
                        install_packages python3-venv && "$PYTHON" -m venv "$home" &&
                                quietly "$home/bin/pip" install "$3"
                fi
        ) 9>"$home.lock"
}

# moto is an independent S3, EC2 and Auto Scaling.
provide_moto() {
        [[ -z ${MOTO_SERVER:-} ]] || return 0
        if python_tool moto moto_server 'moto[server]>=5.1.5' 'moto>=5.1.5' flask flask-cors; then
                export MOTO_SERVER=$CACHE/moto/bin/moto_server
        else
                UNTESTED+=("moto could not be fetched, so the tests that need it were skipped")
        fi
}

# conda-forge's builds of cfn-lint 1.x come with a launcher that does not start.
provide_cfn_lint() {
        [[ -z ${CFN_LINT:-} ]] || return 0
        if python_tool cfn-lint cfn-lint 'cfn-lint>=1' cfn-lint=0.71.1 'python<3.14'; then
                export CFN_LINT=$CACHE/cfn-lint/bin/cfn-lint
        else
                UNTESTED+=("cfn-lint could not be fetched, so the templates were not checked by it")
        fi
}
