/* Encrypt=: where the key comes from. Tools are given the path of a key, never the key. */
#pragma once

#include "config/config.h"

/* Offline. The error is a phrase about the value. */
int encryption_key_check(const VolumeConfig *volume, Error *err);

static inline bool key_is_in_tpm(const VolumeConfig *volume) {
    return str_eq(volume->encrypt, "tpm2");
}

/* Fails while the key cannot be had. Gives its file and size; NULL and 0 for a key that muster makes up. */
int encryption_key_find(const VolumeConfig *volume, char **ret_path, size_t *ret_size, Error *err);
