#include "cluster/storeless/blank.h"

#include <inttypes.h>
#include <netdb.h>

#include "base/log.h"
#include "io/http.h"

#define HEADER "X-Muster-Awaits"

static uint64_t port_of(const Engine *engine) {
    return engine->spare_port ?: engine->self.client_port;
}

static char *awaited(const Engine *engine) {
    return str_printf("%s %s", engine->ops->type, engine->config->cluster.name);
}

static int listen_at(const Engine *engine, Error *err) {
    const struct addrinfo hints = { .ai_flags = AI_PASSIVE | AI_NUMERICHOST,
                                    .ai_family = strchr(engine->self.address, ':') ? AF_INET6 : AF_INET,
                                    .ai_socktype = SOCK_STREAM };
    auto_free char *port = str_printf("%" PRIu64, port_of(engine));
    struct addrinfo *place = NULL;

    if (getaddrinfo(engine->address_is_local ? engine->self.address : NULL, port, &hints, &place) != 0)
        return error_set(err, -EINVAL, "cannot listen at %s", engine->self.address);

    auto_fd int fd = socket(hints.ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool listens = fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) == 0 &&
                   bind(fd, place->ai_addr, place->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0;
    int r = listens ? take_fd(&fd) : error_errno(err, "cannot listen on port %s", port);
    freeaddrinfo(place);
    return r;
}

/* To a client of the engine, the reply means that it should try another member. */
static int announce(void *argument, UNUSED uint64_t *ret_value, Error *err) {
    auto_free char *cluster = awaited(argument);
    auto_free char *reply = str_printf("HTTP/1.1 503 Service Unavailable\r\n" HEADER
                                       ": %s\r\nContent-Length: 0\r\nConnection: close\r\n\r\n",
                                       cluster);
    auto_fd int listener = listen_at(argument, err);
    char request[4096];

    while (listener >= 0) {
        auto_fd int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
        if (fd < 0 && errno != EINTR && errno != ECONNABORTED)
            return error_errno(err, "cannot accept a connection");
        if (fd >= 0 && clock_wait_readable(fd, SECOND) && recv(fd, request, sizeof(request), 0) > 0)
            (void) send(fd, reply, strlen(reply), MSG_NOSIGNAL);
    }
    return listener;
}

void blank_announce(Child *announcer, Engine *engine, bool is_blank) {
    Error err;

    if (!is_blank)
        child_stop(announcer);
    else if (child_is_started(announcer)
                 ? child_has_ended(announcer) && child_finish(announcer, NULL, NULL, &err) < 0
                 : child_start(announcer, announce, engine, FOREVER, &err) < 0)
        log_warning("cannot tell the founder that this node has no cluster: %s", err.text);
}

int blank_check_peers(const Engine *engine, const Sightings *peers, Error *err) {
    auto_free char *cluster = awaited(engine);

    if (peers->left_out[0])
        return error_set(err, -EAGAIN, "without a store, every peer must answer, but %s", peers->left_out);
    FOR_EACH (peer, peers) {
        auto_free char *place = host_and_port(peer->endpoint.address, port_of(engine));
        auto_free char *url = str_printf("http://%s/", place);
        auto_reply HttpReply reply = { 0 };

        if (http_send(NULL, &(HttpRequest){ .url = url, .timeout = 3 * SECOND }, &reply, err) < 0 ||
            !str_eq(http_reply_header(&reply, HEADER), cluster))
            return error_set(err, -EAGAIN,
                             "no peer shows a cluster, but %s has not said that it knows of none; see muster "
                             "status there. To found without its word, run muster found",
                             place);
    }
    return 0;
}
