#include "engine/access.h"

#include <sys/mman.h>

#include "engine/authority.h"
#include "roster/secrets.h"

#define BORROWED_LIFETIME (10 * MINUTE)

void access_clear(Access *access) {
    free(access->token);
    free(access->certified_name);
    certificate_files_clear(&access->files);
    for (size_t i = 0; i < access->descriptor_count; i++)
        close_fd(&access->descriptors[i]);
    *access = (Access){ 0 };
}

/* libcurl wants files. */
static int keep_in_memory(Access *access, const char *text, char **ret_path, Error *err) {
    int fd = memfd_create("muster", MFD_CLOEXEC);

    if (fd < 0)
        return error_errno(err, "cannot make a file in memory");
    access->descriptors[access->descriptor_count++] = fd;
    *ret_path = str_printf("/proc/self/fd/%d", fd);
    return sink_to_fd(&fd, text, strlen(text), err);
}

/* 0 for a cluster without TLS. */
static int find_authority(const Engine *engine, json_object *secrets, KeyPair *ret, Error *err) {
    if (!engine && trust_is_operators(secrets))
        return error_set(err, -ENOKEY, "this cluster uses the operator's CA, whose key is not in the store");
    return trust_exists(secrets) ? engine_authority(engine, secrets, false, ret, err) ?: 1 : 0;
}

int access_borrow(const Engine *engine, RosterSource *rosters, const Roster *roster, Access *ret,
                  Error *err) {
    auto_json json_object *secrets = NULL;
    auto_key_pair KeyPair authority = { 0 };
    auto_key_pair KeyPair pair = { 0 };
    auto_strlist StrList names = { 0 };

    int r = secrets_require(rosters, roster->generation, SECRETS_OF_VOTERS, &secrets, err);
    if (r >= 0)
        r = find_authority(engine, secrets, &authority, err);
    ret->token = str_dup(json_get_string(secrets, "acl_token"));
    if (r <= 0)
        return r;

    ret->is_outsider = !engine;
    if (json_get_string(secrets, "region"))
        ret->certified_name = str_printf("server.%s.nomad", json_get_string(secrets, "region"));
    strlist_split(&names, "127.0.0.1 ::1 localhost", " ");
    if (engine)
        strlist_add(&names, engine->self.address);
    r = certificate_issue(&authority, &(CertificateOrder){ "visitor", &names, BORROWED_LIFETIME }, time(NULL),
                          &pair, err);
    if (r >= 0)
        r = keep_in_memory(ret, authority.certificate, &ret->files.ca, err);
    if (r >= 0)
        r = keep_in_memory(ret, pair.certificate, &ret->files.certificate, err);
    if (r >= 0)
        r = keep_in_memory(ret, pair.key, &ret->files.key, err);
    ret->client = ret->peer = (HttpTls){ ret->files.ca, ret->files.certificate, ret->files.key };
    return r;
}

HttpRequest access_request(const HttpTls *tls, const char *address, uint64_t port, const char *path) {
    auto_free char *authority = host_and_port(address, port);

    return (HttpRequest){ .url = str_printf("%s://%s%s", tls->key_file ? "https" : "http", authority, path),
                          .timeout = 3 * SECOND,
                          .tls = tls->key_file ? tls : NULL };
}
