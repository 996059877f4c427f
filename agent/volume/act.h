/* Carries out a decision about a volume. */
#pragma once

#include "volume/observe.h"

int volume_format(const VolumeSite *site, Observation *seen, Error *err);

/* Checks the file system first, unless it is `fresh` from volume_format(). */
int volume_mount(const VolumeSite *site, Observation *seen, bool fresh, Error *err);
int volume_bind(const VolumeSite *site, const Observation *seen, Error *err);
int volume_grow(const VolumeSite *site, const Observation *seen, Error *err);
int volume_release(const VolumeSite *site, Error *err);
