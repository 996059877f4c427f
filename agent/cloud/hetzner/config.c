#include "cloud/hetzner/config.h"

static const Key keys[] = {
    KEY(HetznerConfig, "TokenFile", KEY_PATH, token_file, .fallback = "/etc/muster/hetzner-token"),
    KEY(HetznerConfig, "Hetzner", KEY_URL, endpoint, .section = "Endpoints"),
    { 0 },
};

const KeyTable hetzner_keys = { "Hetzner", keys, sizeof(HetznerConfig) };
