/* Whether anything was ever written to a disk, judged at a bounded cost: by the first and last MiB, and by 16
 * KiB at every power of two and at 128 even steps. */
#pragma once

#include "volume/disk/io.h"

#define SAMPLE_EDGE MIB

typedef enum {
    TEXTURE_DATA,
    TEXTURE_UNIFORM, /* one repeated byte */
    TEXTURE_NOISE,   /* as from a cipher */
} Texture;

Texture sector_texture(const uint8_t sector[SECTOR]);

/* The texture that all samples share, else TEXTURE_DATA. The caller has read the edges, of a disk that is
 * large enough for both. `ret_offset` is that of the first sector that settles on TEXTURE_DATA. */
int sample_disk(int fd, uint64_t size, const uint8_t edges[2 * SAMPLE_EDGE], Texture *ret,
                uint64_t *ret_offset, Error *err);

/* Writes zeros over all that is sampled. */
int sample_erase(int fd, uint64_t size, Error *err);
