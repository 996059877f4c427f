/* Labels for new file systems, without which SELinux denies a confined service its own data. */
#pragma once

#include "config/config.h"

/* Gives each mount point of a mounted volume the policy's label for its path, if it has none or is still
 * empty. Does nothing where SELinux is off. */
int selinux_label_volume(const VolumeConfig *volume, Error *err);

/* A confined mount(8) may follow only the links that are labelled like those in /dev. */
void selinux_label_device_link(const char *link);
