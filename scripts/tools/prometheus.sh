# shellcheck shell=bash
# Prometheus's own checker, for the alert rules and the dashboard's queries.

unpack_promtool() {
        say "Fetching promtool"
        unpack_debian bookworm prometheus && mv tree/usr/bin/promtool out/
}

provide_promtool() {
        if cached promtool unpack_promtool; then
                export PROMTOOL=$CACHE/promtool/promtool
        else
                UNTESTED+=("promtool could not be fetched, so the alert rules were not checked")
        fi
}
