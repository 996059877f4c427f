#include "engine/kubernetes/setup.h"

#include "base/encoding.h"
#include "base/erase.h"
#include "base/random.h"
#include "engine/kubernetes/api.h"
#include "engine/kubernetes/documents.h"
#include "engine/kubernetes/keys.h"
#include "engine/kubernetes/tools.h"
#include "engine/secrets.h"

#define NOTE KUBERNETES_PKI "/muster.json"
#define FILE_SIZE_MAX (256 * KIB)

#define OTHER_THAN_LOCAL_PHASES                                                                              \
    "preflight,etcd,wait-control-plane,upload-config,upload-certs,mark-control-plane,bootstrap-token,"       \
    "kubelet-finalize,addon,show-join-command"

static const char *trusted_of(const Kubernetes *k, json_object *secrets) {
    return k->is_control_plane ? kubernetes_authority(secrets, "ca").certificate
                               : json_get_string(secrets, "kubernetes_ca");
}

static json_object *read_secrets(const Kubernetes *k) {
    auto_json json_object *secrets = NULL;

    return engine_secrets_read(&k->etcd.base, &kubernetes_secrets_kind, &secrets, &(Error){ 0 }) < 0
               ? NULL
               : TAKE(secrets);
}

static char *digest(Buffer *text) {
    return sha256_hex(buffer_text(text), text->size);
}

/* A restored cluster has a new id, and its API servers must drop their caches. A kubelet may stay as it is.
 */
static char *digest_identity(const Kubernetes *k, json_object *secrets) {
    auto_buffer Buffer text = { 0 };

    buffer_printf(&text, "%s %s %s %s", trusted_of(k, secrets), k->name, k->etcd.base.self.address,
                  k->is_control_plane ? k->etcd.data.cluster_id : "worker");

    /* A new kubelet may refuse the flags that the old kubeadm wrote. A control plane upgrades in its turn. */
    if (!k->is_control_plane)
        buffer_printf(&text, " %u", k->installed.minor);
    return digest(&text);
}

static void add_file(const char *path, Buffer *text) {
    if (path)
        (void) file_read(path, FILE_SIZE_MAX, text, &(Error){ 0 });
}

static char *digest_etcd_files(const Kubernetes *k) {
    auto_buffer Buffer text = { 0 };

    add_file(k->etcd.client_files.ca, &text);
    add_file(k->etcd.client_files.certificate, &text);
    return digest(&text);
}

/* The same on every control plane of one image and configuration. */
static char *digest_settings(const Kubernetes *k) {
    const KubernetesConfig *config = k->config;
    auto_json json_object *none = json_new_array();
    auto_json json_object *documents = documents_for_control_plane(k, none);
    auto_strlist StrList patches = { 0 };
    auto_buffer Buffer text = { 0 };

    buffer_add_text(&text, json_text(documents_find(documents, "ClusterConfiguration")));
    FOR_EACH (manifest, &config->manifests)
        buffer_printf(&text, "%s\n", *manifest);
    add_file(config->kubeadm_config, &text);
    if (config->patch_directory)
        (void) directory_list(config->patch_directory, &patches, &(Error){ 0 });
    FOR_EACH (name, &patches) {
        auto_free char *path = path_join(config->patch_directory, *name);
        buffer_add_text(&text, *name);
        add_file(path, &text);
    }
    return digest(&text);
}

static bool note_differs(const Kubernetes *k, const char *key, char *value) {
    auto_free char *owned = value;

    return !str_eq(json_get_string(k->setup, key), owned);
}

bool setup_is_done(Kubernetes *k) {
    auto_json json_object *secrets = read_secrets(k);

    json_object_put(TAKE(k->setup));
    (void) json_read_file(NOTE, &k->setup, &(Error){ 0 });

    /* Without its secrets a node cannot be set up again, and what runs may go on. */
    return json_get_string(k->setup, "identity") && access(KUBELET_DIRECTORY "/config.yaml", F_OK) == 0 &&
           !(secrets && note_differs(k, "identity", digest_identity(k, secrets)));
}

static CertificateOrder own_order(const Kubernetes *k) {
    return (CertificateOrder){ KUBERNETES_OWN_CERTIFICATE, NULL,
                               k->etcd.base.config->cluster.certificate_lifetime, "system:masters" };
}

/* muster's own is issued along with kubeadm's, and lasts as long. */
bool setup_has_old_certificates(Kubernetes *k) {
    auto_certificate_files CertificateFiles files =
        certificate_files_in(KUBERNETES_PKI, KUBERNETES_OWN_CERTIFICATE);
    auto_json json_object *secrets = read_secrets(k);
    auto_key_pair KeyPair own = { 0 };
    const KeyPair authority = kubernetes_authority(secrets, "ca");
    const CertificateOrder order = own_order(k);

    (void) certificates_read(files.certificate, &own.certificate, &(Error){ 0 });
    own.key = file_read_line(files.key);
    return secrets && (note_differs(k, "etcd", digest_etcd_files(k)) ||
                       certificate_judge(&authority, &order, time(NULL), &own) != CERTIFICATE_FRESH);
}

bool setup_has_old_settings(const Kubernetes *k) {
    return note_differs(k, "settings", digest_settings(k));
}

static int write_note(json_object *note, Error *err) {
    json_set_u64(note, "format", 1);

    int r = directory_make(KUBERNETES_PKI, 0755, err);
    return r < 0 ? r : json_write_file(NOTE, note, 0600, WRITE_DURABLE, err);
}

int setup_invalidate(Kubernetes *k, Error *err) {
    child_stop(&k->job);
    k->next_look = k->next_job = 0;
    (void) setup_is_done(k);
    if (!k->setup)
        return 0;
    json_set_string(k->setup, "identity", NULL);
    return write_note(k->setup, err);
}

static int remove_files(const char *directory, const StrList *names, const char *ending, Error *err) {
    int r = 0;

    FOR_EACH (name, names) {
        auto_free char *path = str_printf("%s/%s%s", directory, *name, ending);
        r = r < 0 ? r : file_remove(path, err);
    }
    return r;
}

int setup_stop_pods(Kubernetes *k, Error *err) {
    int r = setup_invalidate(k, err);

    return r < 0 || !k->setup
               ? r
               : remove_files(KUBERNETES_DIRECTORY "/manifests", STRLIST(STATIC_PODS), ".yaml", err);
}

int setup_forget_worker(Error *err) {
    return remove_files(KUBERNETES_DIRECTORY, STRLIST("bootstrap-kubelet", "kubelet"), ".conf", err)
               ?: file_remove(KUBELET_CERTIFICATE, err);
}

int setup_check_ownership(Error *err) {
    const StrList *traces =
        STRLIST(KUBERNETES_PKI "/ca.crt", KUBERNETES_PKI "/ca.key", KUBERNETES_DIRECTORY "/kubelet.conf");

    FOR_EACH (path, traces)
        if (access(NOTE, F_OK) < 0 && access(*path, F_OK) == 0)
            return error_permanent(
                err, -EEXIST,
                "%s belongs to a Kubernetes that muster did not set up, and is left alone. If "
                "that cluster is not needed, move " KUBERNETES_DIRECTORY " away",
                *path);
    return 0;
}

static int write_text(const char *directory, const char *name, const char *text, Error *err) {
    auto_free char *path = path_join(directory, name);

    return file_write(path, text, strlen(text), str_ends_with(name, ".crt") ? 0644 : 0600, WRITE_VOLATILE,
                      err);
}

static int copy_file(const char *from, const char *directory, const char *name, Error *err) {
    auto_buffer Buffer text = { 0 };

    return file_read(from, FILE_SIZE_MAX, &text, err) ?: write_text(directory, name, buffer_text(&text), err);
}

/* The kubelet restarts a static pod only when its manifest changes, which a new stamp sees to. */
static int write_patches(const Kubernetes *k, const char *stamp, Error *err) {
    const char *directory = k->config->patch_directory;
    const StrList *pods = STRLIST(STATIC_PODS);
    auto_json json_object *patch = json_new_object();
    auto_strlist StrList names = { 0 };

    int r = erase_tree(KUBERNETES_PATCHES, err) ?: directory_make(KUBERNETES_PATCHES, 0700, err);
    if (r >= 0 && directory && directory_list(directory, &names, err) < 0)
        return error_permanent(err, -EINVAL, "PatchDirectory=: %s", err->text);
    FOR_EACH (name, &names) {
        auto_free char *path = path_join(directory, *name);
        if (r >= 0 && (str_ends_with(*name, ".json") || str_ends_with(*name, ".yaml")))
            r = copy_file(path, KUBERNETES_PATCHES, *name, err);
        else if (r >= 0 && str_ends_with(*name, ".yml"))
            r = error_permanent(err, -EINVAL, "kubeadm would ignore %s; give it the ending .yaml", path);
    }

    json_set_text_at(patch, "metadata annotations " SETUP_ANNOTATION, stamp);
    FOR_EACH (pod, pods) {
        auto_free char *name = str_printf("%s-muster+merge.json", *pod);
        r = r < 0 ? r : write_text(KUBERNETES_PATCHES, name, json_text(patch), err);
    }
    return r;
}

/* Copies, since the kubelet may start the API server before etcd's volume is mounted. */
static int copy_etcd_files(const Kubernetes *k, Error *err) {
    const CertificateFiles *files = &k->etcd.client_files;

    return !k->etcd.tls ? 0
                        : directory_make(KUBERNETES_ETCD_PKI, 0755, err)
                              ?: copy_file(files->ca, KUBERNETES_ETCD_PKI, "ca.crt", err)
                              ?: copy_file(files->certificate, KUBERNETES_ETCD_PKI, KUBERNETES_ETCD_CLIENT ".crt", err)
                              ?: copy_file(files->key, KUBERNETES_ETCD_PKI, KUBERNETES_ETCD_CLIENT ".key", err);
}

static int write_keys(const Kubernetes *k, json_object *secrets, Error *err) {
    auto_certificate_files CertificateFiles own =
        certificate_files_in(KUBERNETES_PKI, KUBERNETES_OWN_CERTIFICATE);
    const KeyPair ca = kubernetes_authority(secrets, "ca"),
                  proxy = kubernetes_authority(secrets, "front_proxy_ca");
    const char *accounts_key = kubernetes_authority(secrets, "service_accounts").key;
    auto_free char *accounts_public = public_key_of(accounts_key);
    const CertificateOrder order = own_order(k);

    if (!accounts_public)
        return error_permanent(err, -EBADMSG,
                               "the key for service accounts in the cluster's secrets is damaged");

    int r = write_text(KUBERNETES_PKI, "ca.crt", ca.certificate, err)
                ?: write_text(KUBERNETES_PKI, "ca.key", ca.key, err)
                ?: write_text(KUBERNETES_PKI, "front-proxy-ca.crt", proxy.certificate, err)
                ?: write_text(KUBERNETES_PKI, "front-proxy-ca.key", proxy.key, err)
                ?: write_text(KUBERNETES_PKI, "sa.pub", accounts_public, err)
                ?: write_text(KUBERNETES_PKI, "sa.key", accounts_key, err)
                ?: certificate_keep_fresh(&ca, &order, &own, false, err);
    return MIN(r, 0);
}

/* kubeadm keeps a certificate that is there, however wrong or old, and fails on half of one. */
static int remove_certificates(Error *err) {
    const StrList *names =
        STRLIST("apiserver", "apiserver-kubelet-client", "front-proxy-client", KUBERNETES_OWN_CERTIFICATE);

    return remove_files(KUBERNETES_PKI, names, ".crt", err)
               ?: remove_files(KUBERNETES_PKI, names, ".key", err)
               ?: remove_files(KUBERNETES_DIRECTORY,
                               STRLIST("admin", "super-admin", "controller-manager", "scheduler"), ".conf", err)
               ?: setup_forget_worker(err);
}

static int set_up_control_plane(const Kubernetes *k, json_object *secrets, json_object *of_user,
                                json_object *note, Error *err) {
    json_object *documents = json_set(note, "documents", documents_for_control_plane(k, of_user));
    auto_free char *skip = documents_skip_option(documents, "InitConfiguration", OTHER_THAN_LOCAL_PHASES);
    auto_free char *etcd_files = digest_etcd_files(k);

    /* The checks object to a control plane that is there already. The note shows that they were passed. */
    int r = copy_etcd_files(k, err);
    if (r >= 0 && !k->setup && !strlist_has(&k->config->ignore_checks, "all"))
        r = kubeadm_run(k, STRLIST("init", "phase", "preflight"), documents, err);
    if (r >= 0)
        r = write_note(note, err) ?: remove_certificates(err) ?: write_keys(k, secrets, err);
    json_set_string(note, "etcd", etcd_files);
    return r < 0 ? r : kubeadm_run(k, STRLIST("init", skip), documents, err);
}

/* The kubelet gets its certificate by itself afterwards, and the loop watches that. */
static int set_up_worker(const Kubernetes *k, json_object *secrets, json_object *of_user, json_object *note,
                         Error *err) {
    const char *runtime = k->etcd.base.host->runtime_directory, *token = json_get_string(secrets, "token");
    auto_free char *path = path_join(runtime, "kubeadm-discovery.json");
    auto_json json_object *discovery =
        kubernetes_kubeconfig("kubernetes", KUBERNETES_LOCAL_ENDPOINT, trusted_of(k, secrets), NULL, token);
    auto_json json_object *documents = documents_for_worker(k, of_user, path, token);
    auto_free char *skip = documents_skip_option(documents, "JoinConfiguration", "kubelet-wait-bootstrap");

    return write_note(note, err)
               ?: setup_forget_worker(err)
               ?: directory_make(KUBERNETES_DIRECTORY "/manifests", 0755, err) /* or the kubelet complains */
               ?: file_remove(KUBERNETES_PKI "/ca.crt", err)
               ?: json_write_file(path, discovery, 0600, WRITE_VOLATILE, err)
               ?: kubeadm_run(k, STRLIST("join", skip), documents, err);
}

/* kubeadm only warns of a misspelt key otherwise. */
static int validate(const Kubernetes *k, json_object *of_user, Error *err) {
    auto_json json_object *documents =
        k->is_control_plane ? documents_for_control_plane(k, of_user)
                            : documents_for_worker(k, of_user, "/dev/null", "000000.0000000000000000");

    int r = json_count(of_user) > 0 ? kubeadm_run(k, STRLIST("config", "validate"), documents, err) : 0;
    return r < 0 ? error_permanent(err, r, "KubeadmConfig=%s: %s", k->config->kubeadm_config, err->text) : 0;
}

int setup_sync(Error *err) {
    return file_system_sync(KUBERNETES_DIRECTORY, err) ?: file_system_sync(KUBELET_DIRECTORY, err);
}

int setup_run(Kubernetes *k, Error *err) {
    auto_json json_object *secrets = NULL;
    auto_json json_object *of_user = NULL;
    auto_json json_object *note = json_new_object();
    auto_free char *settings = digest_settings(k);
    auto_free char *stamp = random_token();

    int r = engine_secrets_read(&k->etcd.base, &kubernetes_secrets_kind, &secrets, err)
                ?: setup_check_ownership(err)
                ?: documents_read(k, &of_user, err)
                ?: validate(k, of_user, err)
                ?: write_patches(k, stamp, err)
                ?: (k->is_control_plane ? set_up_control_plane : set_up_worker)(k, secrets, of_user, note, err)
                ?: setup_sync(err);
    if (r < 0)
        return r;

    auto_free char *identity = digest_identity(k, secrets);
    auto_free char *users_documents = sha256_hex(json_text(of_user), strlen(json_text(of_user)));
    json_set_string(note, "identity", identity);
    json_set_string(note, "settings", settings);
    json_set_string(note, "users_documents", users_documents);
    json_set_string(note, "stamp", stamp);
    json_set(note, "manifests", json_from_strlist(&k->config->manifests));
    return write_note(note, err);
}
