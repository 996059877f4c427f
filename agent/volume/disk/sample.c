#include "volume/disk/sample.h"

#include <fcntl.h>
#include <string.h>

enum {
    SAMPLE_SIZE = 16 * KIB,
    EVEN_STEPS = 128,
    SAMPLES_MAX = EVEN_STEPS + 64,

    /* 512 random bytes take 221 different values, give or take 5. */
    NOISE_VALUES_LEAST = 176,
    NOISE_VALUES_MOST = 253,
};

Texture sector_texture(const uint8_t sector[SECTOR]) {
    bool seen[256] = { false };
    size_t values = 0;

    if (!memcmp(sector, sector + 1, SECTOR - 1))
        return TEXTURE_UNIFORM;
    for (size_t i = 0; i < SECTOR; i++) {
        values += !seen[sector[i]];
        seen[sector[i]] = true;
    }
    return values >= NOISE_VALUES_LEAST && values <= NOISE_VALUES_MOST ? TEXTURE_NOISE : TEXTURE_DATA;
}

/* Those between the edges. */
static size_t list_samples(uint64_t size, uint64_t offsets[SAMPLES_MAX]) {
    uint64_t span = size - 2 * SAMPLE_EDGE;
    size_t count = 0;

    for (uint64_t at = SAMPLE_EDGE; at < size - SAMPLE_EDGE; at *= 2)
        offsets[count++] = at;
    for (uint64_t step = 1; step < EVEN_STEPS; step++)
        offsets[count++] = SAMPLE_EDGE + span / EVEN_STEPS * step / BLOCK * BLOCK;
    return count;
}

/* How many bytes are like the disk's first sector. */
static size_t count_alike(const uint8_t *first, const uint8_t *bytes, size_t size) {
    Texture texture = sector_texture(first);
    size_t at = 0;

    while (at < size &&
           (texture == TEXTURE_UNIFORM ? !memcmp(first, bytes + at, SECTOR)
                                       : texture == TEXTURE_NOISE && sector_texture(bytes + at) == texture))
        at += SECTOR;
    return at;
}

int sample_disk(int fd, uint64_t size, const uint8_t edges[2 * SAMPLE_EDGE], Texture *ret,
                uint64_t *ret_offset, Error *err) {
    uint64_t offsets[SAMPLES_MAX];
    size_t count = list_samples(size, offsets), alike = count_alike(edges, edges, 2 * SAMPLE_EDGE);
    uint8_t sample[SAMPLE_SIZE];

    *ret = TEXTURE_DATA;
    *ret_offset = alike < SAMPLE_EDGE ? alike : size - 2 * SAMPLE_EDGE + alike;
    if (alike < 2 * SAMPLE_EDGE)
        return 0;

    /* A network disk then fetches them side by side. */
    for (size_t i = 0; i < count; i++)
        (void) posix_fadvise(fd, (off_t) offsets[i], SAMPLE_SIZE, POSIX_FADV_WILLNEED);
    for (size_t i = 0; i < count; i++) {
        int r = disk_read_at(fd, offsets[i], sample, SAMPLE_SIZE, err);
        if (r < 0)
            return r;
        alike = count_alike(edges, sample, SAMPLE_SIZE);
        *ret_offset = offsets[i] + alike;
        if (alike < SAMPLE_SIZE)
            return 0;
    }
    *ret = sector_texture(edges);
    return 0;
}

int sample_erase(int fd, uint64_t size, Error *err) {
    uint64_t offsets[SAMPLES_MAX];
    size_t count = list_samples(size, offsets);

    int r = disk_zero(fd, 0, SAMPLE_EDGE, err);
    for (size_t i = 0; r >= 0 && i < count; i++)
        r = disk_zero(fd, offsets[i], SAMPLE_SIZE, err);
    return r < 0 ? r : disk_zero(fd, size - SAMPLE_EDGE, SAMPLE_EDGE, err);
}
