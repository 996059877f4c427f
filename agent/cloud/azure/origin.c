#include "cloud/azure/origin.h"

#include "base/encoding.h"
#include "cloud/azure/imds.h"
#include "cloud/azure/selectors.h"

int azure_disk_id(const Config *config, const Disk *disk, char **ret, Error *err) {
    auto_json json_object *instance = NULL;
    auto_free char *lun = azure_lun_of(disk);

    int r = lun ? azure_imds_get(&(AzureImds){ config }, AZURE_INSTANCE_ITEM, &instance, err) : 0;
    json_object *storage = json_get_object(json_get_object(instance, "compute"), "storageProfile");
    JSON_FOR_EACH (entry, json_get_array(storage, "dataDisks")) {
        auto_free char *id = str_lower(str_dup(json_get_string(json_get_object(entry, "managedDisk"), "id")));
        if (str_empty(id) || !str_eq(json_get_string(entry, "lun"), lun))
            continue;

        /* A whole id can be too long for a stamp. */
        auto_free char *digest = sha256_hex(id, strlen(id));
        *ret = str_printf("azure:%.80s@%.32s", basename(id), digest);
        break;
    }
    return r;
}
