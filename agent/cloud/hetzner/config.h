/* The keys that concern only Hetzner Cloud. */
#pragma once

#include "config/config.h"

typedef struct HetznerConfig {
    const Section *source;
    const char *token_file;
    const char *endpoint; /* in [Endpoints] */
} HetznerConfig;

extern const KeyTable hetzner_keys;

static inline const HetznerConfig *hetzner_config(const Config *config) {
    return config_values(config, &hetzner_keys);
}
