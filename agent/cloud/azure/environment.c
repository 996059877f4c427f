#include "cloud/azure/environment.h"

static const AzureEnvironment environments[] = {
    { "AzurePublicCloud", "https://management.azure.com", "blob.core.windows.net" },
    { "AzureUSGovernmentCloud", "https://management.usgovcloudapi.net", "blob.core.usgovcloudapi.net" },
    { "AzureChinaCloud", "https://management.chinacloudapi.cn", "blob.core.chinacloudapi.cn" },
};

const AzureEnvironment *azure_public_cloud(void) {
    return &environments[0];
}

int azure_environment(AzureImds *imds, const char *key, const AzureEnvironment **ret, Error *err) {
    const AzureInstance *instance = NULL;

    int r = azure_instance(imds, &instance, err);
    if (r < 0)
        return r;
    for (size_t i = 0; i < ELEMENTS(environments); i++)
        if (azure_eq(instance->environment, environments[i].name)) {
            *ret = &environments[i];
            return 0;
        }
    return error_permanent(err, -EOPNOTSUPP,
                           "muster does not know the cloud \"%.64s\"; set %s= in [Endpoints]",
                           instance->environment, key);
}
