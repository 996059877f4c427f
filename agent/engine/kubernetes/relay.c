#include "engine/kubernetes/relay.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <sys/prctl.h>

#include "engine/kubernetes/config.h"
#include "engine/peers.h"

/* Clients give a TLS handshake 10 s, and several servers may be dead. */
#define CONNECT_SECONDS 2

DEFINE_CLEANUP(struct addrinfo *, freeaddrinfo)

static int connect_to(const char *server) {
    CLEANUP(freeaddrinfop) struct addrinfo *addresses = NULL;
    Endpoint endpoint = { 0 };
    char port[8];

    if (!peer_parse(server, &endpoint))
        return -1;
    STR_FORMAT(port, "%u", (unsigned) endpoint.peer_port);
    if (getaddrinfo(endpoint.address, port, &(struct addrinfo){ .ai_socktype = SOCK_STREAM }, &addresses) !=
        0)
        return -1;

    for (const struct addrinfo *address = addresses; address; address = address->ai_next) {
        auto_fd int fd = socket(address->ai_family, SOCK_STREAM, 0);
        if (fd >= 0 &&
            setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){ CONNECT_SECONDS },
                       sizeof(struct timeval)) == 0 &&
            connect(fd, address->ai_addr, address->ai_addrlen) == 0 &&
            setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){ 0 }, sizeof(struct timeval)) == 0)
            return take_fd(&fd);
    }
    return -1;
}

/* 0 in the child, which ends with its parent. */
static pid_t fork_follower(void) {
    pid_t child = fork();

    if (child == 0)
        (void) prctl(PR_SET_PDEATHSIG, SIGKILL);
    return child;
}

/* The end of either direction ends both: no client of Kubernetes closes only half. */
static void pump(int from, int to) {
    char chunk[64 * KIB];

    (void) setsockopt(to, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
    for (ssize_t size;
         (size = read(from, chunk, sizeof(chunk))) > 0 && fd_write_all(to, chunk, (size_t) size) >= 0;)
        continue;
    (void) shutdown(from, SHUT_RDWR);
    (void) shutdown(to, SHUT_RDWR);
}

static void serve(int client, const char *servers_file) {
    auto_buffer Buffer text = { 0 };
    auto_strlist StrList servers = { 0 };
    auto_fd int server = -1;

    (void) file_read(servers_file, MIB, &text, &(Error){ 0 });
    strlist_split(&servers, buffer_text(&text), "\n");
    FOR_EACH (candidate, &servers)
        server = server < 0 ? connect_to(*candidate) : server;

    /* Closed unread, the connection would end in one of two ways, and the client's log would alternate. */
    if (server < 0) {
        (void) recv(client, (char[16 * KIB]){ 0 }, 16 * KIB, 0);
        return;
    }

    pid_t other_direction = fork_follower();
    if (other_direction == 0)
        pump(client, server);
    else if (other_direction > 0)
        pump(server, client);
}

int relay_serve(const char *servers_file, Error *err) {
    const struct sockaddr_in local = { AF_INET, htons(KUBERNETES_PORT), { htonl(INADDR_LOOPBACK) } };
    auto_fd int listener = socket(AF_INET, SOCK_STREAM, 0);

    if (listener < 0 || setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) < 0 ||
        bind(listener, (const struct sockaddr *) &local, sizeof(local)) < 0 ||
        listen(listener, SOMAXCONN) < 0)
        return error_errno(err, "cannot listen on 127.0.0.1:%d", KUBERNETES_PORT);

    (void) signal(SIGCHLD, SIG_IGN);
    for (;;) {
        auto_fd int client = accept(listener, NULL, NULL);
        if (client < 0 && errno != ECONNABORTED && errno != EINTR)
            return error_errno(err, "cannot accept a connection");
        if (client >= 0 && fork_follower() == 0) {
            close_fd(&listener);
            serve(client, servers_file);
            _exit(EXIT_SUCCESS);
        }
    }
}
