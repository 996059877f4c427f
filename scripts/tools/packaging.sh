# shellcheck shell=bash
# What the long tests check the RPM spec and the image recipes with.

provide_packaging_tools() {
        install_packages rpm rpmlint cpio
        install_packages packer mkosi ||
                UNTESTED+=("Packer and mkosi could not be installed, so the image recipes were not checked")
}
