# shellcheck shell=bash
# Files out of Debian's archive, whatever this machine runs.

# unpack_debian SUITE PACKAGE...: into ./tree. That takes no root and starts no service. apt checks the signature.
unpack_debian() {
        local suite=$1 package keyring=/usr/share/keyrings/debian-archive-keyring.gpg
        local apt=(
                apt-get -o "Dir::Etc::SourceList=$PWD/sources.list" -o Dir::Etc::SourceParts=/nonexistent
                -o "Dir::State::Lists=$PWD/lists" -o Dir::State::status=/dev/null -o "Dir::Cache=$PWD"
                -o Acquire::Languages=none -o APT::Update::Error-Mode=any
        )

        shift
        if [[ ! -e $keyring ]]; then
                quietly apt-get download debian-archive-keyring && dpkg -x debian-archive-keyring_*.deb keys || return
                keyring=$PWD/keys$keyring
        fi
        mkdir -p lists/partial
        echo "deb [signed-by=$keyring] ${MUSTER_LAB_MIRROR:-http://deb.debian.org/debian} $suite main" >sources.list
        quietly "${apt[@]}" update && quietly "${apt[@]}" download "$@" || return
        for package; do
                dpkg -x "$package"_*.deb tree || return
        done
}
