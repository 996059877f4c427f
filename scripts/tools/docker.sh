# shellcheck shell=bash
# A newer dockerd than the guests' own.

unpack_docker() {
        say "Fetching the Docker of Debian $1"
        unpack_debian "$1" docker.io && mv tree/usr/sbin/dockerd out/
}

# Only guests may run it.
provide_docker() {
        if cached docker-forky unpack_docker forky; then
                export NEWER_DOCKERD=$CACHE/docker-forky/dockerd
        else
                UNTESTED+=("a newer Docker could not be fetched, so the tests that need it were skipped")
        fi
}
