# shellcheck shell=bash
# Debian has no S3 server, so they come from conda-forge.

provide_s3_servers() {
        [[ -z ${S3_SERVERS:-} ]] || return 0
        if [[ -x $CACHE/s3-servers/bin/weed ]] || { command -v micromamba >/dev/null && cached s3-servers fetch_s3_servers; }; then
                export S3_SERVERS=$CACHE/s3-servers/bin
        else
                UNTESTED+=("MinIO, SeaweedFS and Garage need micromamba, so the tests that need them were skipped")
        fi
}

fetch_s3_servers() {
        say "Fetching MinIO, SeaweedFS and Garage"
        quietly micromamba create --yes --prefix "$PWD/environment" --channel conda-forge \
                'minio-server=2025.01.20' 'seaweedfs=4.18' 'garage=2.2' &&
                mkdir out/bin && cp environment/bin/{minio,weed,garage} out/bin/
}
