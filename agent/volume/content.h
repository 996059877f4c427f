/* What a disk was found to hold. */
#pragma once

#include "base/error.h"

typedef enum {
    CONTENT_UNREADABLE, /* could not tell; first, so that a zeroed Content permits nothing */
    CONTENT_BLANK,
    CONTENT_UNFINISHED, /* muster's own work, cut short and never used */
    CONTENT_FILESYSTEM,
    CONTENT_SIGNATURE,    /* of swap, or of a layer such as RAID, LUKS or LVM */
    CONTENT_OTHER,        /* known, and not to be mounted */
    CONTENT_NOISE,        /* random throughout: encrypted data, or a new disk of some kinds */
    CONTENT_UNRECOGNISED, /* written to, in no known format */
} ContentKind;

typedef struct Content {
    ContentKind kind;
    bool has_table;                      /* of partitions */
    uint64_t only_partition;             /* its offset, if the table has exactly one */
    char type[32], label[256], uuid[64]; /* in libblkid's words; "" if there is none */
    char description[ERROR_TEXT_MAX];    /* "a gpt partition table", or why it is unreadable */
} Content;
