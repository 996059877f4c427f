#include "io/http.h"

/* The oldest libcurl that muster supports lacks what newer headers advise instead. */
#define CURL_DISABLE_DEPRECATION
#include <curl/curl.h>
#include <stdio.h>
#include <strings.h>

#include "base/memory.h"

enum {
    HEADER_COUNT_MAX = 128,
    CONNECTIONS_KEPT = 32
};

struct Http {
    CURL *curl;
    CURLM *multi; /* has connections of its own */
};

typedef struct Transfer {
    HttpReply *reply;
    size_t limit;
    bool too_large;
    CURL *curl;
    const HttpRequest *request;
    FileRange unsent;
    int failure; /* of the sink or of reading the file, explained in `err` */
    Error *err;
    struct curl_slist *headers, *route;
    char detail[CURL_ERROR_SIZE];
    CURLcode code;
} Transfer;

DEFINE_CLEANUP(Http *, http_free)

static struct {
    bool (*wanted)(const void *context);
    const void *context;
    pid_t process;
} interrupt;

void http_interrupt_when(bool (*wanted)(const void *context), const void *context) {
    interrupt = (typeof(interrupt)){ wanted, context, getpid() };
}

static bool is_interrupted(void) {
    return interrupt.wanted && interrupt.wanted(interrupt.context) && interrupt.process == getpid();
}

static int on_progress(UNUSED void *context, UNUSED curl_off_t to_receive, UNUSED curl_off_t received,
                       UNUSED curl_off_t to_send, UNUSED curl_off_t sent) {
    return is_interrupted();
}

Http *http_new(void) {
    return NEW(Http);
}

void http_free(Http *http) {
    if (http && http->curl)
        curl_easy_cleanup(http->curl);
    if (http && http->multi)
        (void) curl_multi_cleanup(http->multi);
    free(http);
}

void http_reply_clear(HttpReply *reply) {
    strlist_clear(&reply->headers);
    buffer_clear(&reply->body);
    reply->status = 0;
}

const char *http_reply_header(const HttpReply *reply, const char *name) {
    size_t size = strlen(name);

    FOR_EACH (header, &reply->headers)
        if (strncasecmp(*header, name, size) == 0 && (*header)[size] == ':')
            return *header + size + 1 + strspn(*header + size + 1, " \t");
    return NULL;
}

/* Counts for itself: older libcurl's own limit ignores replies of unannounced length. */
static size_t on_body(char *bytes, UNUSED size_t one, size_t size, void *context) {
    Transfer *transfer = context;
    const HttpRequest *request = transfer->request;
    long status = 0;

    (void) curl_easy_getinfo(transfer->curl, CURLINFO_RESPONSE_CODE, &status);
    if (request->sink && status == 200) {
        transfer->failure = request->sink(request->sink_context, bytes, size, transfer->err);
        return transfer->failure < 0 ? 0 : size;
    }
    transfer->too_large = transfer->reply->body.size + size > transfer->limit;
    if (transfer->too_large)
        return 0;
    buffer_add(&transfer->reply->body, bytes, size);
    return size;
}

static size_t on_header(char *bytes, UNUSED size_t one, size_t size, void *context) {
    Transfer *transfer = context;
    auto_free char *line = str_ndup(bytes, size);

    transfer->too_large = transfer->reply->headers.count >= HEADER_COUNT_MAX;
    if (transfer->too_large)
        return 0;
    strlist_add(&transfer->reply->headers, str_trim(line));
    return size;
}

static size_t on_read(char *bytes, UNUSED size_t one, size_t size, void *context) {
    Transfer *transfer = context;
    ssize_t got = file_range_read(&transfer->unsent, bytes, size);

    if (got >= 0)
        return (size_t) got;
    transfer->failure = error_code(transfer->err, (int) got, "cannot read the file to send");
    return CURL_READFUNC_ABORT;
}

/* libcurl starts over when a connection that was kept turns out to be closed. */
static int on_rewind(void *context, curl_off_t offset, int origin) {
    Transfer *transfer = context;

    if (offset != 0 || origin != SEEK_SET)
        return CURL_SEEKFUNC_FAIL;
    transfer->unsent = *transfer->request->body_file;
    return CURL_SEEKFUNC_OK;
}

static void apply_body_file(CURL *curl, Transfer *transfer) {
    transfer->unsent = *transfer->request->body_file;
    curl_easy_setopt(curl, CURLOPT_UPLOAD, 1L);
    curl_easy_setopt(curl, CURLOPT_INFILESIZE_LARGE, (curl_off_t) transfer->unsent.size);
    curl_easy_setopt(curl, CURLOPT_READFUNCTION, on_read);
    curl_easy_setopt(curl, CURLOPT_READDATA, transfer);
    curl_easy_setopt(curl, CURLOPT_SEEKFUNCTION, on_rewind);
    curl_easy_setopt(curl, CURLOPT_SEEKDATA, transfer);
}

static void apply_timeout(CURL *curl, const HttpRequest *request) {
    long msec = (long) MAX((request->timeout ?: 10 * SECOND) / MSEC, 1);

    if (!request->body_file && !request->sink) {
        curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, msec);
        return;
    }
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, MIN(msec, 10000L));
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, (long) KIB);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, MAX(msec / 1000, 1L));
}

static int build_headers(const StrList *given, struct curl_slist **headers, Error *err) {
    const StrList none = { 0 };
    bool typed = false;

    FOR_EACH (header, given ?: &none) {
        if (strpbrk(*header, "\r\n"))
            return error_set(err, -EINVAL, "the HTTP header %.*s holds a line break",
                             (int) strcspn(*header, ":\r\n"), *header);
        typed |= strncasecmp(*header, "Content-Type:", strlen("Content-Type:")) == 0;
        *headers = must(curl_slist_append(*headers, *header));
    }
    /* A name with no value removes a header that libcurl would add. */
    *headers = must(curl_slist_append(*headers, "Expect:"));
    if (!typed)
        *headers = must(curl_slist_append(*headers, "Content-Type:"));
    return 0;
}

static void apply_request(CURL *curl, const HttpRequest *request) {
    const char *method = request->method ?: "GET";

    curl_easy_setopt(curl, CURLOPT_URL, request->url);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "muster/" MUSTER_VERSION);
    curl_easy_setopt(curl, CURLOPT_HTTP_VERSION,
                     (long) (request->http2 ? CURL_HTTP_VERSION_2TLS : CURL_HTTP_VERSION_1_1));
    apply_timeout(curl, request);
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS, (long) (CURLPROTO_HTTP | CURLPROTO_HTTPS));
    if (!request->allow_proxy)
        curl_easy_setopt(curl, CURLOPT_NOPROXY, "*");
    if (request->ret_certificate)
        curl_easy_setopt(curl, CURLOPT_CERTINFO, 1L);
    if (request->unix_socket)
        curl_easy_setopt(curl, CURLOPT_UNIX_SOCKET_PATH, request->unix_socket);
    if (request->tls) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, request->tls->ca_file);
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
        curl_easy_setopt(curl, CURLOPT_SSLCERT, request->tls->cert_file);
        curl_easy_setopt(curl, CURLOPT_SSLKEY, request->tls->key_file);
    }
    if (!request->body_file && (request->body || str_eq(method, "POST") || str_eq(method, "PUT"))) {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t) request->body_size);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request->body ?: "");
    }
    if (str_eq(method, "HEAD"))
        curl_easy_setopt(curl, CURLOPT_NOBODY, 1L);
    else
        curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method);
}

/* The texts hold no timings, so that a fault that repeats reads the same and is logged once. */
static int explain_failure(CURL *curl, CURLcode code, const HttpRequest *request, const char *detail,
                           Error *err) {
    auto_free char *peer = str_dup(request->unix_socket ?: request->connect_to) ?: url_origin(request->url);
    long os_error = 0;

    if (code == CURLE_OPERATION_TIMEDOUT || code == CURLE_ABORTED_BY_CALLBACK)
        return error_set(err, -ETIMEDOUT, "%s did not answer in time", peer);
    if (code == CURLE_COULDNT_RESOLVE_HOST || code == CURLE_COULDNT_RESOLVE_PROXY)
        return error_set(err, -EHOSTUNREACH, "%s: %s", peer, curl_easy_strerror(code));
    if (code == CURLE_COULDNT_CONNECT) {
        (void) curl_easy_getinfo(curl, CURLINFO_OS_ERRNO, &os_error);
        return error_set(err, os_error == ECONNREFUSED || os_error == ENOENT ? -ECONNREFUSED : -EHOSTUNREACH,
                         "cannot connect to %s: %s", peer, strerror((int) os_error ?: EHOSTUNREACH));
    }
    /* Under TLS 1.3 a rejected certificate shows only after the handshake, and libcurl has no code for that.
     */
    if (code == CURLE_SSL_CONNECT_ERROR || code == CURLE_PEER_FAILED_VERIFICATION ||
        code == CURLE_SSL_CERTPROBLEM || code == CURLE_SSL_CACERT_BADFILE || strstr(detail, "SSL"))
        return error_set(err, -EPROTO, "TLS with %s failed: %s", peer, detail);
    return error_set(err, -EIO, "%s: %s", peer, curl_easy_strerror(code));
}

/* transfer_end() must follow, whatever the result. */
static int transfer_begin(Transfer *transfer, CURL *curl, const HttpRequest *request, HttpReply *reply,
                          Error *err) {
    *transfer = (Transfer){
        .reply = reply, .limit = request->reply_limit ?: MIB, .curl = curl, .request = request, .err = err
    };
    http_reply_clear(reply);
    transfer->failure = build_headers(request->headers, &transfer->headers, err);
    apply_request(curl, request);
    if (request->body_file)
        apply_body_file(curl, transfer);
    if (request->connect_to) {
        auto_free char *rule = str_printf("::%s", request->connect_to);
        transfer->route = must(curl_slist_append(NULL, rule));
        curl_easy_setopt(curl, CURLOPT_CONNECT_TO, transfer->route);
    }
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, transfer->headers);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, transfer->detail);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, transfer);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    if (is_interrupted())
        transfer->failure = explain_failure(curl, CURLE_ABORTED_BY_CALLBACK, request, "", err);
    return transfer->failure;
}

static void copy_certificate(CURL *curl, Buffer *out) {
    struct curl_certinfo *chain = NULL;

    if (curl_easy_getinfo(curl, CURLINFO_CERTINFO, &chain) == CURLE_OK && chain && chain->num_of_certs > 0)
        for (const struct curl_slist *field = chain->certinfo[0]; field; field = field->next)
            buffer_add_text(out, str_after(field->data, "Cert:") ?: "");
}

static int transfer_end(Transfer *transfer) {
    int r = 0;

    if (transfer->failure < 0)
        r = transfer->failure;
    else if (transfer->too_large) {
        auto_free char *origin = url_origin(transfer->request->url);
        r = error_set(transfer->err, -EFBIG,
                      "the reply from %s is beyond the limit of %zu KiB and %d headers", origin,
                      transfer->limit / KIB, HEADER_COUNT_MAX);
    } else if (transfer->code != CURLE_OK)
        r = explain_failure(transfer->curl, transfer->code, transfer->request, transfer->detail,
                            transfer->err);
    else
        (void) curl_easy_getinfo(transfer->curl, CURLINFO_RESPONSE_CODE, &transfer->reply->status);

    if (transfer->request->ret_certificate)
        copy_certificate(transfer->curl, transfer->request->ret_certificate);
    curl_easy_reset(transfer->curl);
    curl_slist_free_all(transfer->headers);
    curl_slist_free_all(transfer->route);
    if (r < 0)
        http_reply_clear(transfer->reply);
    return r;
}

int http_send(Http *http, const HttpRequest *request, HttpReply *reply, Error *err) {
    CLEANUP(http_freep) Http *single_use = http ? NULL : http_new();
    Transfer transfer;

    http = http ?: single_use;
    http->curl = http->curl ?: must(curl_easy_init());
    if (transfer_begin(&transfer, http->curl, request, reply, err) >= 0)
        transfer.code = curl_easy_perform(http->curl);
    int r = transfer_end(&transfer);

    /* A resumed TLS session would show the rejected certificate again, long after it has been replaced. */
    if (r == -EPROTO)
        curl_easy_cleanup(TAKE(http->curl));
    return r;
}

static void run_to_the_end(CURLM *multi, Transfer *transfers, size_t count) {
    int running = 0, left = 0;

    while (curl_multi_perform(multi, &running) == CURLM_OK && running > 0 &&
           curl_multi_poll(multi, NULL, 0, 1000, NULL) == CURLM_OK)
        continue;
    for (const CURLMsg *message; (message = curl_multi_info_read(multi, &left));)
        for (size_t i = 0; i < count; i++)
            if (transfers[i].curl == message->easy_handle)
                transfers[i].code = message->data.result;
}

void http_send_all(Http *http, HttpExchange *exchanges, size_t count) {
    CLEANUP(http_freep) Http *single_use = http ? NULL : http_new();
    auto_free Transfer *transfers = xcalloc(MAX(count, 1), sizeof(Transfer));
    bool rejected = false;

    http = http ?: single_use;
    http->multi = http->multi ?: must(curl_multi_init());
    (void) curl_multi_setopt(http->multi, CURLMOPT_MAXCONNECTS, (long) CONNECTIONS_KEPT);
    for (size_t i = 0; i < count; i++) {
        HttpExchange *each = &exchanges[i];
        if (transfer_begin(&transfers[i], must(curl_easy_init()), &each->request, &each->reply, &each->err) >=
            0)
            (void) curl_multi_add_handle(http->multi, transfers[i].curl);
        transfers[i].code = CURLE_FAILED_INIT; /* until libcurl reports its end */
    }
    run_to_the_end(http->multi, transfers, count);
    for (size_t i = 0; i < count; i++) {
        (void) curl_multi_remove_handle(http->multi, transfers[i].curl);
        exchanges[i].result = transfer_end(&transfers[i]);
        rejected |= exchanges[i].result == -EPROTO;
        curl_easy_cleanup(transfers[i].curl);
    }
    if (rejected) /* as in http_send() */
        (void) curl_multi_cleanup(TAKE(http->multi));
}
