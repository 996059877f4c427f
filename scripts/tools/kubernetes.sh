# shellcheck shell=bash
# A real Kubernetes API server, as a client of the etcd that muster makes.

KUBERNETES_RELEASE=1.34.3

# The packages hold every Kubernetes program, 700 MB in all; two are kept.
unpack_conda_kubernetes() {
        quietly env CONDA_PKGS_DIRS="$PWD/packages" micromamba create --yes --prefix "$PWD/tree" --channel conda-forge \
                --no-deps "kubernetes-server=$KUBERNETES_RELEASE" "kubernetes-client=$KUBERNETES_RELEASE" &&
                cp tree/bin/kube-apiserver tree/bin/kubectl out/
}

unpack_released_kubernetes() {
        local program url
        url=https://dl.k8s.io/release/v$KUBERNETES_RELEASE/bin/linux/$(dpkg --print-architecture)

        for program in kube-apiserver kubectl; do
                curl --fail --silent --show-error --location --connect-timeout 10 --max-time 600 --fail-early \
                        --remote-name-all "$url/$program.sha256" "$url/$program" &&
                        quietly sha256sum --check <<<"$(<"$program.sha256")  $program" &&
                        install "$program" out/ || return
        done
}

unpack_kubernetes() {
        say "Fetching Kubernetes $KUBERNETES_RELEASE"
        if command -v micromamba >/dev/null; then unpack_conda_kubernetes; else unpack_released_kubernetes; fi
}

# $KUBERNETES_BIN is the directory with kube-apiserver and kubectl.
provide_kubernetes() {
        [[ -z ${KUBERNETES_BIN:-} ]] || return 0
        if cached kubernetes unpack_kubernetes; then
                export KUBERNETES_BIN=$CACHE/kubernetes
        else
                UNTESTED+=("Kubernetes could not be fetched, so the tests that need it were skipped")
        fi
}
