#include "engine/etcd/service.h"

#include "engine/etcd/tls.h"
#include "engine/launch.h"
#include "io/process.h"
#include "node/address.h"

/* Flags that would undo what muster promises, or that it sets itself. */
#define RESERVED_FLAGS                                                                                       \
    "name data-dir wal-dir config-file force-new-cluster enable-grpc-gateway proxy discovery discovery-srv " \
    "discovery-token discovery-endpoints initial-cluster initial-cluster-state initial-cluster-token "       \
    "initial-advertise-peer-urls advertise-client-urls listen-peer-urls listen-client-urls cert-file "       \
    "key-file trusted-ca-file client-cert-auth auto-tls peer-cert-file peer-key-file peer-trusted-ca-file "  \
    "peer-client-cert-auth peer-auto-tls"

int etcd_check_config(const Config *config, Error *err) {
    const EtcdConfig *etcd = etcd_config(config);
    auto_strlist StrList reserved = { 0 };

    if (etcd->client_port == etcd->peer_port)
        return section_error(etcd->source, section_has(etcd->source, "PeerPort") ? "PeerPort" : "ClientPort",
                             err, "ClientPort= and PeerPort= must differ");

    int r = runner_check_config(etcd->source, etcd->data_directory, etcd->binary, err);
    if (r < 0)
        return r;

    strlist_split(&reserved, RESERVED_FLAGS, " ");
    FOR_EACH (option, &etcd->options) {
        auto_free char *name = str_ndup(*option, strcspn(*option, "="));
        if (!str_only(name, LOWER_CASE DIGITS "-") || name[0] == '-')
            return section_error(etcd->source, "Option", err,
                                 "Option=%s: expected the name of a flag of etcd's, as in "
                                 "Option=quota-backend-bytes=4294967296",
                                 name);
        if (strlist_has(&reserved, name))
            return section_error(etcd->source, "Option", err,
                                 "Option=%s: muster manages this flag; remove it", name);
        if (str_eq(name, "listen-client-http-urls"))
            return section_error(etcd->source, "Option", err,
                                 "Option=%s would take etcd's JSON gateway off the client port, where muster "
                                 "needs it; remove it, and ignore etcd's warning about one port",
                                 name);
        if (str_eq(name, "peer-cert-allowed-cn") && str_eq(etcd->tls, "auto") && !etcd->ca_file)
            return section_error(etcd->source, "Option", err,
                                 "Option=%s: with muster's own CA, the peer port already admits members "
                                 "alone, and etcd takes only one such rule; remove it",
                                 name);
    }

    return etcd_check_tls_config(etcd, err);
}

static int find_binary(const Etcd *etcd, char **ret, Error *err) {
    *ret = program_find(etcd->config->binary);
    if (!*ret)
        return error_permanent(
            err, -ENOENT, "cannot find the program %s; install etcd 3.4 or later, or set Binary= in [Etcd]",
            etcd->config->binary);
    return 0;
}

int etcd_check_machine(Engine *engine, Error *err) {
    auto_free char *binary = NULL;

    int r = find_binary(as_etcd(engine), &binary, err);
    return r < 0 ? r : etcd_check_tls_files(as_etcd(engine), err);
}

/* The line that best says why etcd last ended: a fatal one if there is one, since usage text may follow it. A
 * panic is repeated and wrapped until its stack trace begins, and only its first line has the cause. */
char *etcd_last_words(const StrList *lines) {
    static const char *const marks[] = { "\"level\":\"fatal\"", "flag provided but not defined",
                                         "invalid value",       "invalid boolean value",
                                         "permanently removed", "[signal SIGBUS" };
    const char *line = lines->items[lines->count - 1];
    auto_json json_object *entry = NULL;
    bool panicking = false;

    FOR_EACH (candidate, lines) {
        bool panics = strstr(*candidate, "\"level\":\"panic\"") || strstr(*candidate, "panic: ");
        bool marked = panics && !panicking;
        for (size_t i = 0; i < ELEMENTS(marks); i++)
            marked |= !panics && strstr(*candidate, marks[i]);
        line = marked ? *candidate : line;
        panicking = panics || (panicking && !str_after(*candidate, "goroutine "));
    }

    if (json_parse(line, strlen(line), &entry, &(Error){ 0 }) < 0)
        return str_dup(line);
    return str_dup(json_get_string(entry, "error") ?: json_get_string(entry, "panic") ?: json_get_string(entry, "msg") ?: line);
}

static void add_flags(const Etcd *etcd, StrList *argv) {
    const Endpoint *self = &etcd->base.self;
    auto_free char *peer_url = etcd_url(etcd, self->address, self->peer_port);
    auto_free char *client_url = etcd_url(etcd, self->address, self->client_port);
    auto_free char *local_url = etcd_url(etcd, "127.0.0.1", self->client_port);
    bool also_local = !address_is_loopback(self->address);

    strlist_addf(argv, "--name=%s", etcd->base.node_id);
    strlist_addf(argv, "--data-dir=%s", etcd->config->data_directory);
    strlist_addf(argv, "--listen-peer-urls=%s", peer_url);
    strlist_addf(argv, "--initial-advertise-peer-urls=%s", peer_url);
    strlist_addf(argv, "--listen-client-urls=%s%s%s", client_url, also_local ? "," : "",
                 also_local ? local_url : "");
    strlist_addf(argv, "--advertise-client-urls=%s", client_url);
    strlist_add(argv, "--logger=zap");

    /* Ignored when there is data. Without data they make etcd exit, where its defaults would found. */
    strlist_add(argv, "--initial-cluster-state=existing");
    strlist_addf(argv, "--initial-cluster=%s=%s", etcd->base.node_id, peer_url);

    FOR_EACH (option, &etcd->config->options)
        strlist_addf(argv, "--%s", *option);
}

void etcd_client_settings(const StrList *urls, const char *ca, const char *certificate, const char *key,
                          StrList *out) {
    auto_free char *all = strlist_join(urls, ",");

    strlist_addf(out, "ETCDCTL_ENDPOINTS=%s", all);
    if (!ca)
        return;
    strlist_addf(out, "ETCDCTL_CACERT=%s", ca);
    strlist_addf(out, "ETCDCTL_CERT=%s", certificate);
    strlist_addf(out, "ETCDCTL_KEY=%s", key);
}

int etcd_write_client_environment(const Etcd *etcd, Error *err) {
    auto_free char *url = etcd_url(etcd, etcd->base.self.address, etcd->base.self.client_port);
    auto_strlist StrList settings = { 0 };

    etcd_client_settings(STRLIST(url), etcd->tls ? etcd->client_files.ca : NULL,
                         etcd->client_files.certificate, etcd->client_files.key, &settings);
    return launch_write_client_settings(etcd->base.host->runtime_directory, "etcdctl.env", &settings, err);
}

bool etcd_guard_was_lifted(const Etcd *etcd) {
    return !strlist_has(&etcd->config->options, ETCD_NO_GUARD) &&
           launch_has_argument(etcd->base.host->runtime_directory, ETCD_UNIT, "--" ETCD_NO_GUARD);
}

int etcd_launch(Etcd *etcd, const StrList *first_start, bool unguarded, Error *err) {
    Host *host = etcd->base.host;
    auto_launch Launch launch = { .user = host->under_systemd ? "etcd" : NULL };
    auto_free char *binary = NULL;

    /* etcd would take a database without a log for a new member's, and serve its old keys. */
    if (etcd->data.incomplete)
        return error_set(err, -EBADMSG, "etcd cannot start from %s, which lacks its log or its database",
                         etcd->member_directory);

    int r = find_binary(etcd, &binary, err);
    if (r >= 0)
        r = etcd_prepare_tls_for_start(etcd, err);
    if (r < 0)
        return r;

    strlist_add(&launch.argv, binary);
    etcd_add_tls(etcd, &launch);
    add_flags(etcd, &launch.argv);
    if (unguarded)
        strlist_add(&launch.argv, "--" ETCD_NO_GUARD);
    if (first_start)
        FOR_EACH (flag, first_start)
            strlist_add(&launch.once, *flag);
    strlist_add(&launch.own_trees, etcd->member_directory);
    strlist_add(&launch.own_paths, etcd->config->data_directory);
    launch.familiar_names = "muster member lost+found snap wal wal.tmp";

    etcd->in_first_start = first_start != NULL;
    r = etcd_write_client_environment(etcd, err);
    return r < 0 ? r : runner_launch(&etcd->runner, &launch, err);
}
