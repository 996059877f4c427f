/* The keys that concern only Google Cloud. */
#pragma once

#include "config/config.h"

typedef struct GceConfig {
    const Section *source;
    const char *gce, *gcs; /* in [Endpoints] */
} GceConfig;

extern const KeyTable gce_keys;

static inline const GceConfig *gce_config(const Config *config) {
    return config_values(config, &gce_keys);
}
