/* Making a disk blank on an operator's order. */
#pragma once

#include "base/error.h"

/* Destroys all that the probe would see, on a disk that is open for writing. The rest stays readable. */
int wipe_disk(int fd, Error *err);
