# shellcheck shell=bash
# The last release of muster, built from this repository's history, for the test of upgrades.

LAST_RELEASE=0c087ef

build_last_release() {
        say "Building the last release"
        git -C "$1" archive "$LAST_RELEASE" -- . ':!tests' | tar -x &&
                quietly meson setup build -Dbuildtype=plain && quietly ninja -C build agent/muster &&
                mv build/agent/muster out/
}

provide_last_release() {
        if cached "release-$LAST_RELEASE" build_last_release "$PWD"; then
                export MUSTER_LAST_RELEASE=$CACHE/release-$LAST_RELEASE/muster
        else
                UNTESTED+=("the last release could not be built from this checkout's history, so no upgrade was tested")
        fi
}
