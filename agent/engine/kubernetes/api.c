#include "engine/kubernetes/api.h"

#include <sys/stat.h>

#define CALL_TIMEOUT (5 * SECOND)
#define REPLY_LIMIT (32 * MIB)

/* /readyz answers in text, and marks the checks that fail. */
static int refusal(const HttpReply *reply, Error *err) {
    auto_json json_object *status = NULL;
    const char *text = buffer_text(&reply->body);
    int code = reply->status == 401   ? -EACCES
               : reply->status == 404 ? -ENOENT
               : reply->status == 409 ? -EEXIST
               : reply->status == 429 ? -EBUSY
                                      : -EREMOTE;

    (void) json_parse_buffer(&reply->body, &status, err);
    text = json_get_string(status, "message") ?: str_after(strstr(text, "[-]"), "[-]") ?: text;
    return error_set(err, code, "the API server says: %.*s", (int) MIN(strcspn(text, "\n"), (size_t) 300),
                     text);
}

static int exchange(Http *http, HttpRequest request, const char *address, const char *path, json_object **ret,
                    Error *err) {
    auto_free char *authority = host_and_port(address, KUBERNETES_PORT);
    auto_free char *url = str_printf("https://%s%s", authority, path);
    auto_reply HttpReply reply = { 0 };

    request.url = url;
    request.timeout = CALL_TIMEOUT;
    request.reply_limit = REPLY_LIMIT;
    int r = http_send(http, &request, &reply, err);
    if (r < 0)
        return r;
    if (reply.status / 100 != 2)
        return refusal(&reply, err);
    return ret ? json_parse_buffer(&reply.body, ret, err) : 0;
}

int kubernetes_call(Kubernetes *k, const char *method, const char *path, json_object *body, json_object **ret,
                    Error *err) {
    static const HttpTls as_kubelet = { KUBERNETES_PKI "/ca.crt", KUBELET_CERTIFICATE, KUBELET_CERTIFICATE };
    static const HttpTls as_administrator = { KUBERNETES_PKI "/ca.crt",
                                              KUBERNETES_PKI "/" KUBERNETES_OWN_CERTIFICATE ".crt",
                                              KUBERNETES_PKI "/" KUBERNETES_OWN_CERTIFICATE ".key" };
    const HttpRequest request = {
        .method = method,
        .headers = STRLIST(str_eq(method, "PATCH") ? "Content-Type: application/merge-patch+json"
                                                   : "Content-Type: application/json"),
        .body = body ? json_text(body) : NULL,
        .body_size = body ? strlen(json_text(body)) : 0,
        .tls = k->is_control_plane ? &as_administrator : &as_kubelet,
    };

    struct stat certificate;

    /* A power cut can leave it empty. */
    int r = stat(request.tls->cert_file, &certificate) < 0 || certificate.st_size == 0
                ? error_set(err, -EACCES, "there is no %s", request.tls->cert_file)
                : exchange(k->http, request, KUBERNETES_LOCAL_ADDRESS, path, ret, err);

    /* A connection keeps the certificate that it was made with, and through the relay its API server. */
    if (r == -EACCES || r == -EREMOTE) {
        http_free(k->http);
        k->http = http_new();
    }
    return r;
}

int kubernetes_get_as_newcomer(Kubernetes *k, json_object *secrets, const char *address, const char *path,
                               json_object **ret, Error *err) {
    const char *trusted = json_get_string(secrets, "kubernetes_ca");
    auto_free char *ca_file = path_join(k->etcd.base.host->runtime_directory, "kubernetes-ca.crt");
    auto_free char *header = str_printf("Authorization: Bearer %s", json_get_string(secrets, "token"));
    const HttpRequest request = { .headers = STRLIST(header), .tls = &(HttpTls){ ca_file } };

    int r = file_write(ca_file, trusted, strlen(trusted), 0644, WRITE_VOLATILE, err);
    return r < 0 ? r : exchange(NULL, request, address, path, ret, err);
}
