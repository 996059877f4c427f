#include "engine/nomad/service.h"

#include <inttypes.h>

#include "engine/authority.h"
#include "engine/nomad/conflicts.h"
#include "engine/nomad/disk.h"
#include "engine/nomad/keys.h"
#include "io/process.h"
#include "node/address.h"

int nomad_check_config(const Config *config, Error *err) {
    const NomadConfig *nomad = nomad_config(config);

    if (!str_only(nomad->region, LOWER_CASE DIGITS "-") || strlen(nomad->region) > 63)
        return section_error(
            nomad->source, "Region", err,
            "Region= is part of a host name: use at most 63 small letters, digits and dashes");
    if (!nomad->ca_file != !nomad->ca_key_file || (nomad->ca_file && !str_eq(nomad->tls, "auto")))
        return section_error(
            nomad->source, nomad->ca_file ? "CAFile" : "CAKeyFile", err,
            "to issue certificates from your CA, muster needs CAFile=, CAKeyFile= and TLS=auto");
    if (nomad->config_directory && path_within(nomad->config_directory, nomad->data_directory))
        return section_error(nomad->source, "ConfigDirectory", err,
                             "ConfigDirectory= must lie outside DataDirectory=");
    if (!str_eq(nomad->tls, "auto") && (nomad->server_names.count > 0 || !nomad->verify_https_client)) {
        const char *key = nomad->verify_https_client ? "ServerNames" : "VerifyHTTPSClient";
        return section_error(nomad->source, key, err, "%s= has no effect with TLS=off", key);
    }
    return engine_check_server_names(nomad->source, &nomad->server_names, err)
               ?: runner_check_config(nomad->source, nomad->data_directory, nomad->binary, err);
}

static int check_installation(const Nomad *nomad, char **ret_binary, Error *err) {
    const NomadConfig *config = nomad->config;

    *ret_binary = program_find(config->binary);
    if (!*ret_binary)
        return error_permanent(
            err, -ENOENT, "cannot find the program %s; install Nomad 1.7 or later, or set Binary= in [Nomad]",
            config->binary);
    return config->config_directory ? nomad_check_settings_directory(config->config_directory, err) : 0;
}

int nomad_check_machine(Engine *engine, Error *err) {
    auto_free char *binary = NULL;

    int r = check_installation(as_nomad(engine), &binary, err);
    return r < 0 ? r : nomad_check_tls_files(as_nomad(engine), err);
}

/* Its log lines of the start follow the verdict, and a list of faults follows a line that ends with a colon.
 */
char *nomad_last_words(const StrList *lines) {
    size_t chosen = lines->count - 1;

    for (size_t i = 0; i < lines->count; i++)
        if (str_after(lines->items[i], "==> Error") || str_after(lines->items[i], "panic: ") ||
            str_after(lines->items[i], "[signal SIGBUS"))
            chosen = i;

    const char *line = str_after(lines->items[chosen], "==> ") ?: lines->items[chosen];
    const char *next = str_ends_with(line, ":") && lines->items[chosen + 1] ? lines->items[chosen + 1] : "";
    return str_printf("%s%s%s", line, next[0] ? " " : "", next + strspn(next, WHITESPACE "*"));
}

static json_object *add_block(json_object *parent, const char *name) {
    return json_set(parent, name, json_new_object());
}

static void add_addresses(const Nomad *nomad, json_object *settings) {
    static const char *const services[] = { "http", "rpc", "serf" };
    const char *address = nomad->base.self.address;
    json_object *ports = add_block(settings, "ports"), *advertise = add_block(settings, "advertise");
    auto_free char *listeners = str_printf("%s%s", address, address_is_loopback(address) ? "" : " 127.0.0.1");

    json_set_string(settings, "bind_addr", address);
    json_set_string(add_block(settings, "addresses"), "http", listeners);
    for (size_t i = 0; i < ELEMENTS(services); i++) {
        auto_free char *place = host_and_port(address, nomad->config->port + i);
        json_set_u64(ports, services[i], nomad->config->port + i);
        json_set_string(advertise, services[i], place);
    }
}

static void add_tls(const Nomad *nomad, json_object *settings) {
    json_object *tls = add_block(settings, "tls");

    json_set_bool(tls, "http", true);
    json_set_bool(tls, "rpc", true);
    json_set_bool(tls, "verify_server_hostname", true);
    json_set_bool(tls, "verify_https_client", nomad->config->verify_https_client);
    json_set_string(tls, "ca_file", nomad->files.ca);
    json_set_string(tls, "cert_file", nomad->files.certificate);
    json_set_string(tls, "key_file", nomad->files.key);
}

static int write_settings(Nomad *nomad, const char *path, Error *err) {
    auto_json json_object *settings = json_new_object();
    auto_note NomadNote note = { 0 };
    auto_free char *gossip_key = NULL;
    bool acl = true;
    uint64_t trust = 0;

    int r = nomad_read_note(nomad, &note, err);
    if (r >= 0)
        r = nomad_read_security(nomad, &acl, &trust, &gossip_key, err);
    if (r < 0)
        return r;

    json_set_string(settings, "name", note.name);
    json_set_string(settings, "region", nomad->config->region);
    json_set_string(settings, "datacenter", nomad->config->datacenter);
    json_set_string(settings, "data_dir", nomad->config->data_directory);
    add_addresses(nomad, settings);
    if (nomad->tls)
        add_tls(nomad, settings);
    json_set_bool(add_block(settings, "acl"), "enabled", acl);
    if (nomad->server) {
        json_object *headers = add_block(settings, "http_api_response_headers");
        json_set_string(headers, NOMAD_CLUSTER_HEADER, note.cluster_id);
        json_set_string(headers, NOMAD_MEMBER_HEADER, nomad->data.member_id);
    }

    /* Nobody but muster finds servers, or removes them. */
    json_object *consul = add_block(settings, "consul");
    json_set_bool(consul, "server_auto_join", false);
    json_set_bool(consul, "client_auto_join", false);
    json_set_bool(add_block(settings, "autopilot"), "cleanup_dead_servers", false);

    json_object *role = add_block(settings, nomad->role), *join = add_block(role, "server_join");
    json_set_bool(role, "enabled", true);
    json_set(join, "retry_join", json_from_strlist(&note.servers));
    json_set_string(join, "retry_interval", "2s");
    if (trust && !nomad->server) {
        auto_free char *version = str_printf("%" PRIu64, trust);
        json_set_string(add_block(role, "meta"), NOMAD_TRUST_META, version);
    }
    if (gossip_key)
        json_set_string(role, "encrypt", gossip_key);
    return json_write_file(path, settings, 0600, WRITE_DURABLE, err);
}

void nomad_client_settings(const StrList *urls, const char *ca, const char *certificate, const char *key,
                           StrList *out) {
    strlist_addf(out, "NOMAD_ADDR=%s", urls->items[0]);
    if (!ca)
        return;
    strlist_addf(out, "NOMAD_CACERT=%s", ca);
    strlist_addf(out, "NOMAD_CLIENT_CERT=%s", certificate);
    strlist_addf(out, "NOMAD_CLIENT_KEY=%s", key);
    strlist_add(out, "NOMAD_TLS_SERVER_NAME=localhost");
}

static int write_client_settings(const Nomad *nomad, Error *err) {
    auto_free char *authority = host_and_port(nomad->base.self.address, nomad->config->port);
    auto_free char *url = str_printf("%s://%s", nomad->tls ? "https" : "http", authority);
    auto_strlist StrList settings = { 0 };

    nomad_client_settings(STRLIST(url), nomad->tls ? nomad->files.ca : NULL, nomad->files.certificate,
                          nomad->files.key, &settings);
    return launch_write_client_settings(nomad->base.host->runtime_directory, "nomad.env", &settings, err);
}

/* Tells which certificate the running Nomad has, so that a renewal is finished even if muster dies in it. */
static char *loaded_path(const Nomad *nomad) {
    return path_join(nomad->base.host->runtime_directory, "nomad-certificate");
}

static char *certificate_mark(const Nomad *nomad) {
    return str_printf("%lld", (long long) certificate_files_expiry(&nomad->files).certificate);
}

static int note_loaded(const Nomad *nomad, Error *err) {
    auto_free char *path = loaded_path(nomad);
    auto_free char *mark = certificate_mark(nomad);

    return file_write(path, mark, strlen(mark), 0600, WRITE_VOLATILE, err);
}

int nomad_launch(Nomad *nomad, bool founding, Error *err) {
    bool unprivileged = nomad->server && nomad->base.host->under_systemd;
    auto_launch Launch launch = { .user = unprivileged ? "nomad" : NULL };
    auto_free char *settings = path_join(nomad->home, "nomad.json");
    auto_free char *binary = NULL;

    if (nomad->data.incomplete)
        return error_permanent(err, -ENOENT, "Nomad cannot start from what is left of its data in %s",
                               nomad->config->data_directory);

    int r = runner_may_launch(&nomad->runner, err);
    if (r >= 0)
        r = check_installation(nomad, &binary, err);
    if (r >= 0)
        r = nomad_ensure_certificate(nomad, false, err);
    if (r >= 0)
        r = write_settings(nomad, settings, err);
    if (r >= 0)
        r = write_client_settings(nomad, err);
    if (r >= 0)
        r = note_loaded(nomad, err);
    if (r < 0)
        return r;

    strlist_add(&launch.argv, binary);
    strlist_add(&launch.argv, "agent");
    if (nomad->config->config_directory)
        strlist_addf(&launch.argv, "-config=%s", nomad->config->config_directory);
    strlist_addf(&launch.argv, "-config=%s", settings);
    if (founding)
        strlist_add(&launch.once, "-bootstrap-expect=1");

    /* A client looks for its drivers' programs, and hands this on to tasks. */
    strlist_add(&launch.environment, "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin");
    strlist_add(&launch.own_trees, nomad->state_directory);
    strlist_add(&launch.own_paths, nomad->files.key);
    strlist_add(&launch.own_paths, settings);
    launch.familiar_names = "muster.json node-id raft serf serf.keyring keystore checkpoint-signature";
    return runner_launch(&nomad->runner, &launch, err);
}

int nomad_renew(Engine *engine, Expiry *ret, Error *err) {
    Nomad *nomad = as_nomad(engine);

    if (!nomad->tls)
        return 0;

    /* SIGHUP would end a Nomad that does not answer yet, and each start brings the certificate up to date.
     * But with an expired one, muster can ask neither this Nomad nor any other. */
    Expiry before = certificate_files_expiry(&nomad->files);
    bool expired = nomad->data.present && before.certificate > 0 && before.certificate <= time(NULL);
    int r = nomad->answers || expired
                ? nomad_ensure_certificate(nomad, nomad->view.running || nomad->runner.launched, err)
                : 0;
    *ret = certificate_files_expiry(&nomad->files);
    if (r < 0 || !nomad->view.running || nomad->run_by_others)
        return r;

    auto_free char *path = loaded_path(nomad);
    auto_free char *loaded = file_read_line(path);
    auto_free char *mark = certificate_mark(nomad);
    if (!loaded || str_eq(loaded, mark))
        return 0;
    r = engine->host->ops->reload(engine->host, NOMAD_UNIT, err);
    return r < 0 ? r : note_loaded(nomad, err);
}
