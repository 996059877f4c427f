/* Blocking HTTP exchanges, each with a limit on its time and on the reply's size. Redirects are not followed.
 */
#pragma once

#include "base/buffer.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/files.h"
#include "base/strings.h"

/* With this, the server must chain to `ca_file` alone, and we present a certificate. */
typedef struct HttpTls {
    const char *ca_file, *cert_file, *key_file;
} HttpTls;

typedef struct HttpRequest {
    const char *method; /* NULL means GET */
    const char *url;
    const StrList *headers; /* "Name: value"; a Content-Type is sent only if given here */
    const char *body;
    size_t body_size;
    Usec timeout;       /* 0 means 10 s */
    size_t reply_limit; /* 0 means 1 MiB */
    bool allow_proxy;   /* for public APIs only: never for metadata or peers */
    const char *unix_socket;
    const char *connect_to; /* "host:port", in place of the URL's, whose name TLS still checks */
    bool http2;             /* if the server offers it over TLS */
    const HttpTls *tls;
    Buffer *ret_certificate; /* gets the server's, as PEM, if this request opens a connection */

    /* With either of these the exchange may take any time, and `timeout` limits only a standstill. */
    const FileRange *body_file; /* in place of `body` */
    Sink sink;                  /* takes the body of a 200 reply, unlimited; its error is the exchange's */
    void *sink_context;
} HttpRequest;

typedef struct HttpReply {
    long status;
    StrList headers;
    Buffer body;
} HttpReply;

void http_reply_clear(HttpReply *reply);
#define auto_reply CLEANUP(http_reply_clear)

/* The header's value, lent; NULL if there is none. */
const char *http_reply_header(const HttpReply *reply, const char *name);

/* Keeps connections open between requests. */
typedef struct Http Http;
Http *http_new(void);
void http_free(Http *http);

/* 0 when the server answered, whatever the status. `http` may be NULL for a single use.
 *   -ECONNREFUSED  nothing listens there
 *   -EHOSTUNREACH  no route, or the name does not resolve
 *   -EPROTO        TLS failed
 *   -ETIMEDOUT, -EFBIG, -EIO  the request may or may not have taken effect
 * The error names the URL's scheme and host, never its path or query, which may be secret. */
int http_send(Http *http, const HttpRequest *request, HttpReply *reply, Error *err);

typedef struct HttpExchange {
    HttpRequest request;
    HttpReply reply; /* start it zeroed; the caller clears it */
    int result;      /* as from http_send() */
    Error err;
} HttpExchange;

/* Sends the requests side by side, and returns when the last has its reply or has timed out. */
void http_send_all(Http *http, HttpExchange *exchanges, size_t count);

/* While `wanted` gives true, this process's exchanges end as if they had timed out: new ones at once, and
 * those under way within a second. Child processes are not affected. */
void http_interrupt_when(bool (*wanted)(const void *context), const void *context);

/* "scheme://host:port" of a URL, without user, path or query: the part that is safe to log. */
char *url_origin(const char *url);

/* True for an http:// or https:// URL with a host. */
bool url_is_http(const char *url);

/* "host:port", with brackets around an IPv6 address. */
char *host_and_port(const char *host, uint64_t port);
