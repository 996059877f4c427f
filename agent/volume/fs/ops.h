/* What muster knows about one type of file system. */
#pragma once

#include <endian.h>
#include <sys/types.h>

#include "base/strings.h"
#include "volume/disk/io.h"

/* mkfs gives this label, and it is taken off only when everything else is safely on the disk. */
#define LABEL_UNFINISHED "muster-new"

enum {
    SUPERBLOCK_MAX = 4096,
    UUID_SIZE = 16
};

typedef struct Superblock {
    uint64_t offset;
    size_t length;
    uint8_t bytes[SUPERBLOCK_MAX];
    bool has_magic, checksum_ok, labelled_unfinished;
    uint8_t uuid[UUID_SIZE];
    uint64_t size; /* of the file system, in bytes */
} Superblock;

typedef struct Offsets {
    uint64_t *items;
    size_t count;
} Offsets;

typedef struct TopDirectory {
    uid_t uid;
    gid_t gid;
    mode_t mode;
} TopDirectory;

typedef struct FilesystemOps {
    const char *name;
    const char *mount_option; /* always given, or NULL */
    uint64_t primary_offset;
    size_t label_max;
    const char *reserved_flags; /* the letters of mkfs's options that MkfsOptions= may not give */

    /* Fills in the rest from `bytes`, whatever they are. */
    void (*parse)(Superblock *super);

    /* Replaces the label in `bytes`, and mends the checksum. */
    void (*set_label)(Superblock *super, const char *label);

    /* Where the spare superblocks are, and where the first ones would be by mkfs's defaults. */
    void (*list_spares)(const Superblock *primary, Offsets *out);
    void (*guess_spares)(const Superblock *remains, uint64_t disk_size, Offsets *out);

    /* Whether a kernel has ever mounted it for writing: 1, 0 or negative. */
    int (*was_mounted)(int fd, const Superblock *primary, Error *err);

    /* Runs mkfs, with LABEL_UNFINISHED. */
    int (*make)(const char *node, const TopDirectory *top, const StrList *options, Error *err);

    /* Repairs what is safe to repair, without asking. NULL if mounting does that. */
    int (*check)(const char *node, Error *err);

    /* For a mounted file system, given its device and its top directory. */
    int (*measure)(int device_fd, int top_fd, uint64_t *ret_size, Error *err);
    int (*grow)(int top_fd, uint64_t size, Error *err);
} FilesystemOps;

int superblock_read(const FilesystemOps *ops, int fd, uint64_t offset, Superblock *super, Error *err);

/* Runs the program with the user's options, which may be NULL, and then ours, which end with NULL. */
int run_with_options(const char *program, const StrList *options, const char *const *ours, Error *err);

/* A field of 16, 32 or 64 bits, at any alignment. */
#define LOAD(bits, bytes) (*(const uint##bits##_t *) memcpy(&(uint##bits##_t){ 0 }, bytes, (bits) / 8))
#define LITTLE(bits, bytes) ((uint64_t) le##bits##toh(LOAD(bits, bytes)))
#define BIG(bits, bytes) ((uint64_t) be##bits##toh(LOAD(bits, bytes)))
