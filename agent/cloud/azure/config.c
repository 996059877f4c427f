#include "cloud/azure/config.h"

static const Key keys[] = {
    KEY(AzureConfig, "ARM", KEY_URL, arm),
    KEY(AzureConfig, "Blob", KEY_URL, blob),
    KEY(AzureConfig, "WireServer", KEY_URL, wire_server),
    KEY(AzureConfig, "AzureIdentity", KEY_TEXT, azure_identity, .section = "Node"),
    { 0 },
};

const KeyTable azure_keys = { "Endpoints", keys, sizeof(AzureConfig) };
