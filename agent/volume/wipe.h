/* Destroying what a device holds. */
#pragma once

#include "base/error.h"

/* Destroys all that the probe would see, on a disk that is open for writing. The rest stays readable. */
int wipe_disk(int fd, Error *err);

/* For an array or an encrypted device that has just been made, and shows whatever lay beneath: clears that,
 * and marks it as free to be formatted. */
int wipe_new_device(const char *node, Error *err);
