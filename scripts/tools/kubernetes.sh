# shellcheck shell=bash
# The real Kubernetes programs: a release to run, and the one before it to upgrade from.

KUBERNETES_RELEASE=1.34.3
OLDER_KUBERNETES_RELEASE=1.33.4
KUBERNETES_PROGRAMS=(kubeadm kubectl kubelet kube-apiserver kube-controller-manager kube-scheduler)

unpack_conda_kubernetes() {
        quietly env CONDA_PKGS_DIRS="$PWD/packages" micromamba create --yes --prefix "$PWD/tree" --channel conda-forge \
                --no-deps "kubernetes-server=$1" "kubernetes-node=$1" "kubernetes-client=$1" &&
                cp "${KUBERNETES_PROGRAMS[@]/#/tree/bin/}" out/
}

unpack_released_kubernetes() {
        local program url
        url=https://dl.k8s.io/release/v$1/bin/linux/$(dpkg --print-architecture)

        for program in "${KUBERNETES_PROGRAMS[@]}"; do
                curl --fail --silent --show-error --location --connect-timeout 10 --max-time 600 --fail-early \
                        --remote-name-all "$url/$program.sha256" "$url/$program" &&
                        quietly sha256sum --check <<<"$(<"$program.sha256")  $program" &&
                        install "$program" out/ || return
        done
}

unpack_kubernetes() {
        say "Fetching Kubernetes $1"
        if command -v micromamba >/dev/null; then unpack_conda_kubernetes "$1"; else unpack_released_kubernetes "$1"; fi
}

# export_kubernetes VARIABLE RELEASE: the variable names the programs' directory. That holds the real kubelet, which
# only guests may run, so it does not belong on PATH.
export_kubernetes() {
        [[ -z ${!1:-} ]] || return 0
        if cached "kubernetes-$2" unpack_kubernetes "$2"; then
                export "$1=$CACHE/kubernetes-$2"
        else
                UNTESTED+=("Kubernetes $2 could not be fetched, so the tests that need it were skipped")
        fi
}

provide_kubernetes() {
        export_kubernetes KUBERNETES_BIN "$KUBERNETES_RELEASE"
}

provide_older_kubernetes() {
        export_kubernetes OLDER_KUBERNETES_BIN "$OLDER_KUBERNETES_RELEASE"
}
