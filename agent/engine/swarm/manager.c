#include "engine/swarm/manager.h"

#include <inttypes.h>
#include <netdb.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include "base/memory.h"
#include "engine/swarm/disk.h"

enum {
    CONNECT_SECONDS = 3,
    HANDSHAKE_SECONDS = 10
};

DEFINE_CLEANUP(struct addrinfo *, freeaddrinfo)
DEFINE_CLEANUP(SSL_CTX *, SSL_CTX_free)
DEFINE_CLEANUP(SSL *, SSL_free)

static void limit_waits(int fd, time_t seconds) {
    struct timeval limit = { .tv_sec = seconds };

    (void) setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit));
    (void) setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit));
}

/* The descriptor, or a negative errno. */
static int dial(const Endpoint *peer) {
    CLEANUP(freeaddrinfop) struct addrinfo *found = NULL;
    auto_free char *port = str_printf("%" PRIu64, peer->peer_port);

    if (getaddrinfo(peer->address, port, &(struct addrinfo){ .ai_socktype = SOCK_STREAM }, &found) != 0)
        return -EHOSTUNREACH;

    auto_fd int fd = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -errno;
    limit_waits(fd, CONNECT_SECONDS);
    if (connect(fd, found->ai_addr, found->ai_addrlen) < 0)
        return errno == EINPROGRESS ? -ETIMEDOUT : -errno;
    limit_waits(fd, HANDSHAKE_SECONDS);
    return take_fd(&fd);
}

/* The certificate is not verified: it only steers, and the join token is what authenticates the swarm. */
static bool read_identity(int fd, EngineData *ret) {
    static const unsigned char protocols[] = { 2, 'h', '2' };
    CLEANUP(SSL_CTX_freep) SSL_CTX *context = must(SSL_CTX_new(TLS_client_method()));
    CLEANUP(SSL_freep) SSL *session = must(SSL_new(context));

    (void) SSL_set_alpn_protos(session, protocols, sizeof(protocols));
    bool known = SSL_set_fd(session, fd) == 1 && SSL_connect(session) == 1 &&
                 swarm_certificate_identity(SSL_get0_peer_certificate(session), ret);

    /* A manager logs a warning about each client that does not open with this. */
    static const char preface[] = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0";
    if (known)
        (void) SSL_write(session, preface, sizeof(preface) - 1);
    ERR_clear_error();
    return known;
}

void swarm_probe(UNUSED Engine *engine, const Endpoint *peer, PeerView *ret) {
    auto_free char *where = host_and_port(peer->address, peer->peer_port);
    auto_fd int fd = dial(peer);
    EngineData shown;

    *ret = (PeerView){ .answer = fd == -ECONNREFUSED ? PEER_NO_CLUSTER
                                 : fd < 0            ? PEER_SILENT
                                                     : PEER_UNCLEAR };
    if (fd == -ECONNREFUSED)
        STR_FORMAT(ret->detail, "no manager listens at %s", where);
    else if (fd < 0)
        STR_FORMAT(ret->detail, "%s does not answer (%s)", where, strerror(-fd));
    else if (!read_identity(fd, &shown))
        STR_FORMAT(ret->detail, "%s accepts connections, but shows no manager's certificate", where);
    else {
        ret->answer = PEER_IN_CLUSTER;
        STR_COPY(ret->member_id, shown.member_id);
        STR_COPY(ret->cluster_id, shown.cluster_id);
        STR_FORMAT(ret->detail, "%s is manager %s of swarm %s", where, shown.member_id, shown.cluster_id);
    }
}

bool swarm_manager_answers(const Roster *roster, const Voter *voter, Error *why) {
    PeerView peer;

    swarm_probe(NULL, &voter->endpoint, &peer);
    if (peer.answer != PEER_IN_CLUSTER)
        return error_set(why, false, "%s", peer.detail);
    return swarm_id_matches(roster->cluster_id, peer.cluster_id) ||
           error_set(why, false, "%s, not of swarm %s", peer.detail, roster->cluster_id);
}

static int greet_voter(void *roster, const Voter *voter, Error *err) {
    if (voter->state == VOTER_REMOVING)
        return error_set(err, -EAGAIN, "%s is being removed", voter->node);
    return swarm_manager_answers(roster, voter, err) ? 0 : -EAGAIN;
}

int swarm_find_manager(Swarm *swarm, const Roster *roster, Endpoint *ret, Error *err) {
    if (contacts_ask(&swarm->base, roster, &swarm->next_contact, greet_voter, (void *) roster, err) < 0)
        return error_wrap(err, -EHOSTUNREACH, "no manager is reachable");

    /* One that is cut off from the leader answers too, so the next try begins after it. */
    *ret = roster->voters.items[swarm->next_contact++].endpoint;
    return 0;
}

int swarm_check_managers(Swarm *swarm, const Roster *roster, Error *err) {
    FOR_EACH (voter, &roster->voters)
        if (contact_is_usable(&swarm->base, voter) && voter->state == VOTER_MEMBER &&
            !swarm_manager_answers(roster, voter, err))
            return error_wrap(err, -EHOSTUNREACH, "node %s", voter->node);
    return 0;
}
