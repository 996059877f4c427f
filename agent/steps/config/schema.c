/* Gathers the tables of keys from all layers, in the order that `muster check --print` shows. */
#include "cloud/cloud.h"
#include "engine/registry.h"

const KeyTable *key_table(size_t index) {
    static const KeyTable *const before[] = { &node_keys, &volume_keys, &cluster_keys };
    static const KeyTable *const after[] = { &signal_keys, &endpoints_keys };

    for (size_t i = 0; i < ELEMENTS(before); i++)
        if (index-- == 0)
            return before[i];
    for (size_t i = 0; engines[i]; i++)
        if (index-- == 0)
            return engines[i]->keys;
    for (size_t i = 0; i < ELEMENTS(after); i++)
        if (index-- == 0)
            return after[i];
    for (size_t i = 0; platforms[i]; i++)
        if (platforms[i]->keys && index-- == 0)
            return platforms[i]->keys;
    return NULL;
}
