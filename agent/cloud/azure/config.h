/* The keys that concern only Azure. */
#pragma once

#include "config/config.h"

typedef struct AzureConfig {
    const Section *source;
    const char *arm, *blob, *wire_server; /* in [Endpoints] */
    const char *azure_identity;
} AzureConfig;

extern const KeyTable azure_keys;

static inline const AzureConfig *azure_config(const Config *config) {
    return config_values(config, &azure_keys);
}
