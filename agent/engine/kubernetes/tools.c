#include "engine/kubernetes/tools.h"

#include <sys/stat.h>

#include "config/value.h"
#include "io/process.h"

/* Long enough for kubeadm to pull its images. */
#define TOOL_TIMEOUT (20 * MINUTE)
#define YAML_SIZE_MAX (256 * KIB)

enum {
    OLDEST_MINOR = 33
};

/* Both tools surround the cause with warnings and advice. */
static int explain_failure(const char *program, const char *output, Error *err) {
    auto_strlist StrList lines = { 0 };
    auto_strlist StrList cause = { 0 };
    auto_strlist StrList failed_checks = { 0 };

    strlist_split(&lines, output, "\n");
    FOR_EACH (line, &lines) {
        if (str_after(*line, "error"))
            strlist_clear(&cause);
        if (str_after(str_trim(*line), "[ERROR "))
            strlist_add(&failed_checks, *line);
        else if (!str_after(*line, "To see the stack trace"))
            strlist_add(&cause, *line);
    }

    auto_free char *text = strlist_join(failed_checks.count ? &failed_checks : &cause, " ");
    if (!failed_checks.count)
        return error_set(err, -EIO, "%s failed: %.700s", program, str_after(text, "error: ") ?: text);

    /* These depend on something that may not have started yet. */
    bool may_pass = strstr(text, "[ERROR ImagePull]") || strstr(text, "[ERROR CRI]") ||
                    strstr(text, "[ERROR Port-") || strstr(text, "[ERROR ExternalEtcdVersion]: Get");
    error_write(err, !may_pass,
                "%s's checks failed: %.700s. Mend that, or name the check in IgnoreChecks=", program, text);
    return -EIO;
}

static int run(const char *program, const StrList *arguments, Buffer *output, Error *err) {
    auto_strlist StrList argv = { 0 };

    strlist_add(&argv, program);
    strlist_extend(&argv, arguments);
    int status = process_run(&(Command){ .argv = (const char *const *) argv.items,
                                         .timeout = TOOL_TIMEOUT,
                                         .output_kept = 4 * YAML_SIZE_MAX },
                             output, err);
    return status > 0 ? explain_failure(program, buffer_text(output), err) : status;
}

int kubeadm_read_version(Version *ret, Error *err) {
    auto_buffer Buffer output = { 0 };

    int r = run("kubeadm", STRLIST("version", "--output=short"), &output, err);
    if (r < 0)
        return r;

    Version version = version_parse(buffer_text(&output));
    if (version_is_later_release((Version){ 1, OLDEST_MINOR }, version))
        return error_permanent(err, -EINVAL, "kubeadm is version %u.%u; install 1.%d or later", version.major,
                               version.minor, OLDEST_MINOR);
    *ret = version;
    return 0;
}

static bool is_kubeadm(const char *pid) {
    auto_free char *name_path = str_printf("/proc/%s/comm", pid);
    auto_free char *network_path = str_printf("/proc/%s/ns/net", pid);
    auto_free char *name = str_only(pid, DIGITS) ? file_read_line(name_path) : NULL;
    struct stat own, its;

    /* One in a container has a network of its own, and one that has ended has none. */
    if (!str_eq(name, "kubeadm"))
        return false;
    if (stat(network_path, &its) < 0)
        return errno != ENOENT;
    return stat("/proc/self/ns/net", &own) < 0 || own.st_ino == its.st_ino;
}

bool kubeadm_is_running(void) {
    auto_strlist StrList pids = { 0 };

    (void) directory_list("/proc", &pids, &(Error){ 0 });
    FOR_EACH (pid, &pids)
        if (is_kubeadm(*pid))
            return true;
    return false;
}

int kubeadm_run(const Kubernetes *k, const StrList *arguments, json_object *documents, Error *err) {
    auto_free char *path = path_join(k->etcd.base.host->runtime_directory, "kubeadm.yaml");
    auto_strlist StrList all = { 0 };
    auto_buffer Buffer text = { 0 };
    auto_buffer Buffer output = { 0 };

    JSON_FOR_EACH (document, documents)
        buffer_printf(&text, "---\n%s\n", json_as_string(document) ?: json_pretty(document));
    strlist_extend(&all, arguments);
    strlist_addf(&all, "--config=%s", path);

    int r = file_write(path, text.data, text.size, 0600, WRITE_VOLATILE, err);
    return r < 0 ? r : run("kubeadm", &all, &output, err);
}

/* Without a home directory, kubectl would keep its cache in the root. */
static char *cache_option(const Kubernetes *k) {
    return str_printf("--cache-dir=%s/kubectl", k->etcd.base.host->runtime_directory);
}

int kubectl_read_yaml(const Kubernetes *k, const char *path, json_object *documents, Error *err) {
    auto_free char *cache = cache_option(k);
    auto_buffer Buffer raw = { 0 };
    auto_buffer Buffer output = { 0 };
    auto_strlist StrList lines = { 0 };

    /* An empty patch, applied offline, prints each document as one line of JSON. */
    int r = file_read(path, YAML_SIZE_MAX, &raw, err);
    if (r >= 0)
        r = run("kubectl",
                STRLIST("patch", "--local", "--type=merge", "--patch={}", "--output=jsonpath={@}{\"\\n\"}",
                        cache, "--filename", path),
                &output, err);
    strlist_split(&lines, buffer_text(&output), "\n");
    FOR_EACH (line, &lines) {
        json_object *document = NULL;
        if (r >= 0 && **line == '{' && (r = json_parse(*line, strlen(*line), &document, err)) >= 0)
            json_append(documents, document);
    }
    return r;
}

int kubectl_apply(const Kubernetes *k, const char *source, Error *err) {
    const char *as_administrator = "--kubeconfig=" KUBERNETES_DIRECTORY "/admin.conf";
    auto_free char *cache = cache_option(k);
    auto_buffer Buffer output = { 0 };

    /* On the server's side, since the definitions of some network plug-ins are too large for the other. */
    return run("kubectl",
               STRLIST("apply", "--server-side", "--field-manager=muster", as_administrator, cache,
                       "--filename", source),
               &output, err);
}
