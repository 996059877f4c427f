# shellcheck shell=bash
# Neither Debian nor Ubuntu has a current Nomad, so it comes from conda-forge, or is already installed.

provide_nomad() {
        [[ -z ${NOMAD_BINARY:-} ]] || return 0
        if [[ -x $CACHE/nomad/bin/nomad ]] || { command -v micromamba >/dev/null && cached nomad fetch_nomad; }; then
                export NOMAD_BINARY=$CACHE/nomad/bin/nomad
        elif NOMAD_BINARY=$(command -v nomad); then
                export NOMAD_BINARY
        else
                UNTESTED+=("Nomad needs micromamba, or nomad on PATH, so the tests that need it were skipped")
        fi
}

fetch_nomad() {
        say "Fetching Nomad"
        quietly micromamba create --yes --prefix "$PWD/environment" --channel conda-forge 'nomad=1.11' &&
                mkdir out/bin && cp environment/bin/nomad out/bin/
}
