/* One form of Device=. The configured value and the disk's own are brought to one spelling, and compared. */
#pragma once

#include "config/config.h"
#include "node/disk.h"

/* A table ends with a zeroed row. A prefix comes before any shorter one that it starts with. */
typedef struct DiskSelector {
    const char *prefix, *example;
    char *(*canonical)(const char *value); /* NULL if the value is malformed */

    /* NULL if the disk has no name of this form. Without this function, only the cloud's API knows the disk.
     */
    char *(*of_disk)(const Disk *disk);
    bool (*also_matches)(const char *value, const Disk *disk);

    /* For a name that all local disks share, and that takes no value: how many the machine has, shown or not.
     * `config` is NULL when this is not the platform: nothing is asked then. */
    int (*count)(const Config *config, size_t *ret, Error *err);

    const char *nvme_model; /* the model whose Identify pages of_disk() needs, or NULL */
    const char *to_attach;  /* how to write it with Attach=yes; NULL if it cannot be attached */
    bool is_pool;           /* it names several disks in the cloud, of which Attach=yes takes one */
    bool comes_with_ntfs;   /* a new one has a partition with an empty NTFS */
} DiskSelector;

/* For `canonical`. */

static inline char *selector_any_text(const char *value) {
    return str_empty(value) ? NULL : str_dup(value);
}

static inline char *selector_no_value(const char *value) {
    return value[0] ? NULL : str_dup("");
}

static inline char *selector_key_value(const char *value) {
    return strchr(value, '=') && value[0] != '=' ? str_dup(value) : NULL;
}

#define POOL_SELECTOR(cloud)                                                                                 \
    {                                                                                                        \
        cloud ":tag:", cloud ":tag:KEY=VALUE", selector_key_value, .to_attach = cloud ":tag:KEY=VALUE",      \
                                                                   .is_pool = true                           \
    }
