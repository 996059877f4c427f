# shellcheck shell=bash
# An independent check of the deployment for GCE.

# OpenTofu checks it against the schemas in Google's provider, which TOFU_PLUGINS holds. PyPI has neither.
provide_tofu() {
        [[ -z ${TOFU:-} ]] || return 0
        if command -v micromamba >/dev/null && python_tool opentofu tofu - opentofu 'terraform-provider-google=7'; then
                export TOFU=$CACHE/opentofu/bin/tofu TOFU_PLUGINS=$CACHE/opentofu/plugins
        else
                UNTESTED+=("OpenTofu could not be fetched, so the GCE deployment was not checked by it")
        fi
}
