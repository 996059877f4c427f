#include "engine/nomad/kept_settings.h"

#include "engine/foreign.h"
#include "engine/nomad/conflicts.h"
#include "engine/nomad/disk.h"

static int refuse(const Nomad *nomad, const char *what, const char *where, Error *err) {
    auto_free char *visible = str_visible(what);

    return section_error(nomad->config->source, "ConfigDirectory", err,
                         "this Nomad has %.200s from %s, and would lose that at its next start; put the "
                         "setting into a file in ConfigDirectory=",
                         visible, where);
}

static int compare_names(const void *name, const void *item) {
    return strcmp(name, *(char *const *) item);
}

/* What has been moved away since Nomad read it is the operator's own business. */
static int check_files(const Nomad *nomad, const char *process, const char *given, const StrList *kept,
                       Error *err) {
    auto_free char *from_its_directory = str_printf("%s/cwd/%s", process, given);
    auto_free char *path = realpath(given[0] == '/' ? given : from_its_directory, NULL);
    auto_strlist StrList names = { 0 };

    int r = path ? nomad_list_own_settings(path, &names, err) : 0;
    FOR_EACH (name, &names)
        if (r >= 0 &&
            !(kept->count && bsearch(*name, kept->items, kept->count, sizeof(char *), compare_names)))
            r = refuse(nomad, *name, path, err);
    return r;
}

/* As -node-class stands for client.node_class, and -consul-address for consul.address. */
static bool has_setting_for(const char *flag, const StrList *kept) {
    FOR_EACH (name, kept) {
        auto_free char *dashed = str_dup(*name);
        for (char *mark = dashed; (mark = strpbrk(mark, "._"));)
            *mark = '-';
        if (strstr(dashed, flag))
            return true;
    }
    return false;
}

static int check_flags(const Nomad *nomad, const char *process, const StrList *kept, Error *err) {
    auto_strlist StrList words = { 0 };
    int r = 0;

    foreign_read(process, "cmdline", &words);
    for (size_t i = 1; r >= 0 && i < words.count; i++) {
        const char *word = words.items[i], *start = word + strspn(word, "-"), *equals = strchr(word, '=');
        auto_free char *flag = str_ndup(start, strcspn(start, "="));
        if (start == word)
            continue;
        if (str_eq(flag, "config"))
            r = check_files(nomad, process, equals ? equals + 1 : words.items[i + 1] ?: "", kept, err);
        else if (!STR_IN(flag, "server", "client", "node", "bind", "data-dir", "region", "dc", "acl-enabled",
                         "bootstrap-expect", "encrypt", "join", "rejoin", "retry-join", "retry-interval",
                         "retry-max", "servers") &&
                 !has_setting_for(flag, kept))
            r = refuse(nomad, flag, "its command line", err);
    }
    return r;
}

static int check_environment(const Nomad *nomad, const char *process, const StrList *kept, Error *err) {
    static const struct {
        const char *variable, *setting;
    } stand_ins[] = {
        { "CONSUL_HTTP_ADDR=", "consul.address" },
        { "CONSUL_HTTP_TOKEN=", "consul.token" },
        { "CONSUL_HTTP_SSL=", "consul.ssl" },
        { "CONSUL_HTTP_SSL_VERIFY=", "consul.verify_ssl" },
        { "CONSUL_HTTP_AUTH=", "consul.auth" },
        { "CONSUL_CACERT=", "consul.ca_file" },
        { "CONSUL_CLIENT_CERT=", "consul.cert_file" },
        { "CONSUL_CLIENT_KEY=", "consul.key_file" },
        { "CONSUL_GRPC_ADDR=", "consul.grpc_address" },
        { "CONSUL_GRPC_CACERT=", "consul.grpc_ca_file" },
        { "CONSUL_NAMESPACE=", "consul.namespace" },
        { "NOMAD_LICENSE=", "server.license_path" },
        { "NOMAD_LICENSE_PATH=", "server.license_path" },
    };
    auto_strlist StrList variables = { 0 };

    foreign_read(process, "environ", &variables);
    FOR_EACH (variable, &variables)
        for (size_t i = 0; i < ELEMENTS(stand_ins); i++)
            if (!str_empty(str_after(*variable, stand_ins[i].variable)) &&
                !strlist_has(kept, stand_ins[i].setting))
                return refuse(nomad, stand_ins[i].setting, "its environment", err);
    return 0;
}

int nomad_check_settings_are_kept(const Nomad *nomad, Error *err) {
    auto_free char *database = nomad_database_path(nomad, nomad->server);
    auto_free char *process = foreign_find_process(database);
    auto_strlist StrList kept = { 0 };

    if (!process)
        return error_permanent(err, -EPERM, "cannot see the process that uses %s; run this as root",
                               database);

    int r = nomad->config->config_directory
                ? nomad_list_own_settings(nomad->config->config_directory, &kept, err)
                : 0;
    strlist_sort(&kept);
    return r < 0 ? r : check_flags(nomad, process, &kept, err) ?: check_environment(nomad, process, &kept, err);
}
