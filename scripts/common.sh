# shellcheck shell=bash
# Shared by the scripts in this directory: installing, building and fetching. Leaves them in the checkout's root.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit
# shellcheck source=scripts/packages.sh
. scripts/packages.sh

CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/muster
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
                apt-get install -o DPkg::Lock::Timeout=600 --yes --no-install-recommends "${missing[@]}"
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

for tool in scripts/tools/*.sh; do
        # shellcheck source=/dev/null
        . "$tool"
done
