/* The forms of Device=, other than a path: which disks each selects. */
#pragma once

#include "base/error.h"
#include "cloud/selector.h"

/* NULL for a path, or an unknown form. */
const DiskSelector *selector_form(const char *device);

/* For messages: every form, or those that Attach=yes takes. */
char *selector_examples(bool to_attach);

/* Rejects, permanently, a text that is neither a path nor a known form. */
int selector_check(const char *device, Error *err);

/* One spelling for all the ways to write a checked selector. */
char *selector_canonical(const char *device);

/* False for a path. */
bool selector_matches(const char *device, const Disk *disk);

/* Appends every selector that matches the disk, the most telling first. */
void selectors_of_disk(const Disk *disk, StrList *out);

/* For a name that all local disks share, sets `ret` to how many there will be; for any other, leaves it. */
int selector_count(const Config *config, const char *device, size_t *ret, Error *err);

/* Whether it is a kind of disk that comes with an empty NTFS. */
bool selector_expects_ntfs(const Disk *disk);

static inline bool selector_is_path(const char *device) {
    return device[0] == '/';
}

static inline bool selector_is_label(const char *device) {
    return str_after(device, "label:") != NULL;
}

/* It names disks in the cloud, of which Attach=yes takes one, and matches none of the machine's. */
static inline bool selector_is_pool(const char *device) {
    return selector_form(device) && selector_form(device)->is_pool;
}

/* Only the cloud can tell which of the machine's disks it is. */
static inline bool selector_needs_cloud(const char *device) {
    return selector_form(device) && !selector_form(device)->of_disk;
}
