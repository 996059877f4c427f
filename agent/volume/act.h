/* Carries out a decision about a volume. */
#pragma once

#include "io/systemd.h"
#include "volume/observe.h"

typedef struct VolumeSite {
    const Config *config;
    const VolumeConfig *volume;
    const char *directory; /* for this boot's notes on volumes */
    Systemd *systemd;      /* NULL under `muster run` */
    bool is_gate;          /* this is the volumes step */
} VolumeSite;

/* DIRECTORY/NAME.KIND */
char *site_file(const VolumeSite *site, const char *kind);

int volume_format(const VolumeSite *site, Observation *seen, Error *err);

/* Checks the file system first, unless it is `fresh` from volume_format(). */
int volume_mount(const VolumeSite *site, Observation *seen, bool fresh, Error *err);
int volume_bind(const VolumeSite *site, const Observation *seen, Error *err);
int volume_grow(const VolumeSite *site, const Observation *seen, Error *err);
int volume_release(const VolumeSite *site, Error *err);
