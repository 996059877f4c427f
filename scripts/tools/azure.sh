# shellcheck shell=bash
# Independent checks of what muster sends to Azure.

# Later releases need a newer Node.js than the distributions have.
fetch_azurite() {
        say "Fetching Azurite"
        command -v npm >/dev/null || install_packages nodejs npm
        quietly npm install --prefix out --ignore-scripts --no-audit --no-fund --omit=optional azurite@3.35.0
}

# Azurite is Microsoft's emulator of Blob Storage.
provide_azurite() {
        [[ -z ${AZURITE_BLOB:-} ]] || return 0
        if cached azurite fetch_azurite; then
                export AZURITE_BLOB=$CACHE/azurite/node_modules/.bin/azurite-blob
        else
                UNTESTED+=("Azurite could not be fetched, so the tests that need it were skipped")
        fi
}

# Bicep checks a template against the resource types' schemas, which it carries. PyPI has no build of it.
provide_bicep() {
        BICEP=${BICEP:-$(command -v bicep || true)}
        if [[ -z $BICEP ]] && command -v micromamba >/dev/null && python_tool bicep bicep - bicep=0.29.47 dotnet=8; then
                BICEP=$CACHE/bicep/bin/bicep
        fi
        export BICEP
        [[ -n $BICEP ]] || UNTESTED+=("Bicep could not be fetched, so the Azure template was not checked by it")
}
