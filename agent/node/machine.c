#include "node/machine.h"

#include "base/encoding.h"
#include "base/files.h"

char *machine_dmi(const char *field) {
    auto_free char *path = path_join("/sys/class/dmi/id", field);

    return file_read_line(path);
}

/* Some firmware ships one placeholder on every board. */
static bool is_real_uuid(const char *uuid) {
    return str_only(uuid, HEX_DIGITS "-") && strlen(uuid) == 36 && !str_only(uuid, "0-") &&
           !str_only(uuid, "f-") && !str_eq(uuid, "03000200-0400-0500-0006-000700080009");
}

static char *interface_attribute(const char *interface, const char *attribute) {
    auto_free char *path = str_printf("/sys/class/net/%s/%s", interface, attribute);

    return file_read_line(path);
}

static char *lowest_permanent_mac(void) {
    auto_strlist StrList interfaces = { 0 };
    auto_strlist StrList macs = { 0 };
    Error ignored;

    (void) directory_list("/sys/class/net", &interfaces, &ignored);
    FOR_EACH (interface, &interfaces) {
        auto_free char *assigned = interface_attribute(*interface, "addr_assign_type");
        auto_free char *mac = interface_attribute(*interface, "address");
        if (str_eq(assigned, "0") && mac && !str_only(mac, "0:"))
            strlist_add(&macs, mac);
    }
    strlist_sort(&macs);
    return macs.count > 0 ? str_dup(macs.items[0]) : NULL;
}

int machine_identity(char **ret, Error *err) {
    auto_free char *uuid = str_lower(machine_dmi("product_uuid"));

    if (uuid && is_real_uuid(uuid)) {
        *ret = TAKE(uuid);
        return 0;
    }

    auto_free char *machine_id = file_read_line("/etc/machine-id");
    auto_free char *mac = lowest_permanent_mac();
    if (!machine_id && !mac)
        return error_permanent(
            err, -ENODATA,
            "this machine has no DMI UUID, machine id or MAC address to name it; set Id= in [Node]");

    auto_free char *mixed = str_printf("muster %s %s", machine_id ?: "", mac ?: "");
    auto_free char *digest = sha256_hex(mixed, strlen(mixed));
    *ret = str_ndup(digest, 32);
    return 0;
}
