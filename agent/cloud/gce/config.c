#include "cloud/gce/config.h"

static const Key keys[] = {
    KEY(GceConfig, "GCE", KEY_URL, gce),
    KEY(GceConfig, "GCS", KEY_URL, gcs),
    { 0 },
};

const KeyTable gce_keys = { "Endpoints", keys, sizeof(GceConfig) };
