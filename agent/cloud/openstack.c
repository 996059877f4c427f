#include "cloud/openstack.h"

#include <net/if.h>
#include <netinet/in.h>

#include "base/encoding.h"
#include "cloud/drive/drive.h"
#include "cloud/metadata.h"
#include "cloud/selector.h"

#define FILE_SIZE_MAX (256 * KIB)

enum {
    SERVERS_MAX = 4
};

/* What we read has been the same in every version, and some makers of drives write only this one. */
#define META_DATA "openstack/latest/meta_data.json"
#define USER_DATA "openstack/latest/user_data"

static bool openstack_detect(const Dmi *dmi) {
    const StrList *marks = STRLIST("OpenStack Nova", "OpenStack Compute", "OpenTelekomCloud", "SAP CCloud VM",
                                   "HUAWEICLOUD", "Samsung Cloud Platform");

    return strlist_has(marks, dmi->product_name) || strlist_has(marks, dmi->chassis_asset_tag);
}

/* -ENODEV when there is none that this user could read. */
static int from_drive(const Config *config, const char *path, Buffer *out, Error *err) {
    if (geteuid() != 0 && !config->endpoints.drive)
        return -ENODEV;

    int r = drive_read_file(config, "config-2", path, FILE_SIZE_MAX, out, err);
    if (r == -ENODEV && config->endpoints.drive)
        return error_permanent(err, -EINVAL, "%s; correct Drive=", err->text);
    return r;
}

void openstack_add_link_local_servers(const struct ifaddrs *addresses, StrList *servers) {
    for (const struct ifaddrs *each = addresses; each && servers->count < SERVERS_MAX;
         each = each->ifa_next) {
        const struct sockaddr_in6 *address = (const void *) each->ifa_addr;
        auto_free char *zone = percent_encode(each->ifa_name, "");
        auto_free char *server = str_printf("http://[fe80::a9fe:a9fe%%25%s]", zone);

        if (address && address->sin6_family == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&address->sin6_addr) &&
            (each->ifa_flags & IFF_UP) && !strlist_has(servers, server))
            strlist_add(servers, server);
    }
}

/* The first server that answers. A network with only IPv6 has one on each link. */
static int ask_servers(const Config *config, const char *path, HttpReply *reply, Error *err) {
    auto_strlist StrList servers = { 0 };
    struct ifaddrs *addresses = NULL;
    int r = -EHOSTUNREACH;

    strlist_add(&servers, config->endpoints.metadata ?: METADATA_ADDRESS);
    if (!config->endpoints.metadata && getifaddrs(&addresses) == 0) {
        openstack_add_link_local_servers(addresses, &servers);
        freeifaddrs(addresses);
    }
    for (size_t i = 0; i < servers.count && (r == -EHOSTUNREACH || r == -ECONNREFUSED || r == -ETIMEDOUT);
         i++) {
        auto_free char *url = path_join(servers.items[i], path);
        const HttpRequest request = { .url = url, .timeout = 10 * SECOND, .reply_limit = FILE_SIZE_MAX };
        Error cause;

        r = metadata_send(&request, str_eq(path, USER_DATA), reply, &cause);
        if (r < 0 && i == 0)
            *err = cause;
    }
    return r;
}

static int from_service(const Config *config, const char *path, Buffer *out, Error *err) {
    auto_reply HttpReply reply = { 0 };

    int r = ask_servers(config, path, &reply, err);
    if (r < 0)
        return error_wrap(err, r, "no config drive");
    if (reply.status != 200)
        return error_set(err, reply.status == 404 ? -ENOENT : -EIO, "metadata service: HTTP %ld for %s",
                         reply.status, path);
    buffer_add(out, buffer_text(&reply.body), reply.body.size);
    return 0;
}

static int read_id(const Buffer *text, char **id, Error *err) {
    auto_json json_object *document = NULL;

    int r = json_parse_buffer(text, &document, err);
    if (r < 0)
        return error_wrap(err, r, META_DATA " names no instance");

    const char *uuid = json_get_string(document, "uuid");
    if (str_empty(uuid))
        return error_set(err, -EBADMSG, META_DATA " names no instance");
    str_replace(id, uuid);
    return 0;
}

static int id_from_service(const Config *config, char **id, Error *err) {
    auto_buffer Buffer text = { 0 };

    int r = from_service(config, META_DATA, &text, err);
    return r < 0 ? r : read_id(&text, id, err);
}

static int openstack_identify(const Config *config, Node *node, Error *err) {
    auto_buffer Buffer text = { 0 };

    int r = from_drive(config, META_DATA, &text, err);
    if (r == -ENODEV)
        return id_from_service(config, &node->id, err);

    /* A drive does not get better. */
    if (r == -ENOENT || (r >= 0 && read_id(&text, &node->id, err) < 0))
        return error_permanent(err, -EBADMSG, "config drive: %s", err->text);
    return r;
}

static int openstack_user_data(const Config *config, Buffer *out, Error *err) {
    auto_free char *id = NULL;

    int r = from_drive(config, USER_DATA, out, err);
    if (r == -ENODEV && (r = from_service(config, USER_DATA, out, err)) == -ENOENT) {
        /* Neutron's proxy says 404 to everything while it does not know the VM. */
        if (id_from_service(config, &id, err) < 0)
            return -EIO;
        r = from_service(config, USER_DATA, out, err);
    }
    return r == -ENOENT ? 0 : r;
}

static char *cinder_id(const char *value) {
    return str_is_uuid(value) && !strpbrk(value, "ABCDEF") ? str_dup(value) : NULL;
}

static char *cinder_id_of(const Disk *disk) {
    return cinder_id(disk->serial ?: "");
}

/* virtio cuts the id to 20 characters, and VMware shows it as a WWN. */
static bool cinder_id_is_hinted(const char *id, const Disk *disk) {
    auto_free char *as_wwn = str_printf("%.8s%.4s%.4s%.4s%s", id, id + 9, id + 14, id + 19, id + 24);

    return (disk->serial && strlen(disk->serial) == 20 && str_after(id, disk->serial)) ||
           str_eq(as_wwn, disk->wwn);
}

static const DiskSelector disk_selectors[] = {
    { "openstack:", "openstack:01234567-89ab-cdef-0123-456789abcdef", cinder_id, cinder_id_of,
      cinder_id_is_hinted },
    { 0 },
};

const CloudOps cloud_openstack = {
    .name = "openstack",
    .detect = openstack_detect,
    .identify = openstack_identify,
    .user_data = openstack_user_data,
    .disk_selectors = disk_selectors,
};
