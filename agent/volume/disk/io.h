/* Reading and writing whole ranges of an open disk. */
#pragma once

#include "base/error.h"

enum {
    SECTOR = 512,
    BLOCK = 4096
};

int disk_size(int fd, uint64_t *ret, Error *err);
int disk_read_at(int fd, uint64_t offset, void *bytes, size_t size, Error *err);
int disk_write_at(int fd, uint64_t offset, const void *bytes, size_t size, Error *err);
int disk_zero(int fd, uint64_t offset, size_t size, Error *err);

/* Zeroes where signatures lie: the first MiB, from `start` on, and the last 128 KiB. Flushes. */
int disk_zero_ends(int fd, size_t start, Error *err);

/* Also drops the cached pages, since tools and the layers above write around them. */
int disk_flush(int fd, Error *err);
