# shellcheck shell=bash
# Independent checks of what muster sends to AWS.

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

# The Terraform provider takes 1.3 GB, so only the long tests use it. PyPI has no build of it.
provide_tofu_aws() {
        [[ -z ${TOFU_AWS_PLUGINS:-} ]] || return 0
        if command -v micromamba >/dev/null && python_tool tofu-aws tofu - opentofu 'terraform-provider-aws=6'; then
                export TOFU_AWS_PLUGINS=$CACHE/tofu-aws/plugins
        else
                UNTESTED+=("The AWS provider could not be fetched, so the Terraform module was not applied")
        fi
}
