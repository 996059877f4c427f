# shellcheck shell=bash
# What the tests check the packages, the image recipes and the libraries' oldest versions with.

unpack_curl_symbols() {
        say "Fetching libcurl's table of versions"
        unpack_debian bookworm libcurl4-doc && mv tree/usr/share/man/man3/libcurl-symbols.3.gz out/
}

provide_curl_symbols() {
        if cached curl-symbols unpack_curl_symbols; then
                export CURL_SYMBOLS=$CACHE/curl-symbols/libcurl-symbols.3.gz
        else
                UNTESTED+=("libcurl's table of versions could not be fetched, so no option was checked against it")
        fi
}

provide_packaging_tools() {
        install_packages rpm rpmlint cpio gpg gpg-agent mmdebstrap debian-archive-keyring e2fsprogs fdisk mount
        install_packages packer openssh-client ||
                UNTESTED+=("Packer could not be installed, so its recipe was not checked")
}
