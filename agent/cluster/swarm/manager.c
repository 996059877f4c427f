#include "cluster/swarm/manager.h"

#include <fcntl.h>
#include <inttypes.h>
#include <netdb.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/mman.h>

#include "base/memory.h"
#include "cluster/swarm/disk.h"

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

PeerAnswer swarm_greet(const Endpoint *peer, EngineData *ret, Error *why) {
    auto_free char *where = host_and_port(peer->address, peer->peer_port);
    auto_fd int fd = dial(peer);

    if (fd == -ECONNREFUSED)
        return error_set(why, PEER_NO_CLUSTER, "no manager listens at %s", where);
    if (fd < 0)
        return error_set(why, PEER_SILENT, "%s does not answer (%s)", where, strerror(-fd));
    if (!read_identity(fd, ret))
        return error_set(why, PEER_UNCLEAR, "%s accepts connections, but shows no manager's certificate",
                         where);
    return error_set(why, PEER_IN_CLUSTER, "%s is manager %s of swarm %s", where, ret->member_id,
                     ret->cluster_id);
}

void swarm_probe(UNUSED Engine *engine, const Endpoint *peer, PeerView *ret) {
    EngineData identity = { 0 };
    Error why = { 0 };

    *ret = (PeerView){ .answer = swarm_greet(peer, &identity, &why) };
    STR_COPY(ret->member_id, identity.member_id);
    STR_COPY(ret->cluster_id, identity.cluster_id);
    STR_COPY(ret->detail, why.text);
}

static bool may_be_manager(const Swarm *swarm, const Voter *voter) {
    return voter->member_id[0] && !endpoint_equal(&voter->endpoint, &swarm->base.self);
}

static bool answers(const Roster *roster, const Voter *voter, Error *why) {
    EngineData identity = { 0 };

    if (swarm_greet(&voter->endpoint, &identity, why) != PEER_IN_CLUSTER)
        return false;
    return str_eq(identity.cluster_id, roster->cluster_id) ||
           error_set(why, false, "%s, not of swarm %s", why->text, roster->cluster_id);
}

int swarm_find_manager(Swarm *swarm, const Roster *roster, Endpoint *ret, Error *err) {
    auto_strlist StrList causes = { 0 };

    for (size_t i = 0; i < roster->voters.count; i++) {
        const Voter *voter = &roster->voters.items[(swarm->next_contact + i) % roster->voters.count];
        if (!may_be_manager(swarm, voter) || voter->state == VOTER_REMOVING)
            continue;
        if (answers(roster, voter, err)) {
            /* One that is cut off from the leader answers too, so the next try begins after it. */
            swarm->next_contact += i + 1;
            *ret = voter->endpoint;
            return 0;
        }
        strlist_add(&causes, err->text);
    }

    strlist_sort(&causes);
    auto_free char *all = strlist_join(&causes, "; ");
    return error_set(err, -EHOSTUNREACH, "no manager is reachable: %s",
                     all[0] ? all : "the roster lists none");
}

int swarm_check_managers(Swarm *swarm, const Roster *roster, Error *err) {
    FOR_EACH (voter, &roster->voters)
        if (may_be_manager(swarm, voter) && voter->state == VOTER_MEMBER && !answers(roster, voter, err))
            return error_wrap(err, -EHOSTUNREACH, "node %s", voter->node);
    return 0;
}

bool swarm_others_have_majority(Swarm *swarm, const Roster *roster) {
    size_t voters = 0, in_place = 0;

    FOR_EACH (voter, &roster->voters)
        if (voter->state == VOTER_MEMBER) {
            voters++;
            in_place +=
                may_be_manager(swarm, voter) && !voter->moved && answers(roster, voter, &(Error){ 0 });
        }
    return in_place > voters / 2;
}

ManagersWord swarm_read_word(const char *message, const char *id) {
    auto_free char *removal = str_printf("node %s was removed from swarm", id);

    if (strstr(message, removal))
        return WORD_REMOVED;
    if (strstr(message, "node not registered") || strstr(message, "session invalid"))
        return WORD_LEADER;
    return docker_explain(0, message, &(Error){ 0 }) == -ENOLINK ? WORD_NO_LEADER : WORD_NONE;
}

/* A heartbeat without a session is always refused, and so changes nothing. */
static ManagersWord post_heartbeat(const Swarm *swarm, const Endpoint *manager, const HttpTls *tls) {
    static const char empty_message[5] = { 0 };
    auto_free char *where = host_and_port(manager->address, manager->peer_port);
    auto_strlist StrList headers = { 0 };
    auto_reply HttpReply reply = { 0 };
    Error err = { 0 };

    strlist_add(&headers, "Content-Type: application/grpc");
    strlist_add(&headers, "TE: trailers");
    HttpRequest request = { .method = "POST",
                            .url = "https://swarm-manager/docker.swarmkit.v1.Dispatcher/Heartbeat",
                            .connect_to = where,
                            .http2 = true,
                            .headers = &headers,
                            .body = empty_message,
                            .body_size = sizeof(empty_message),
                            .tls = tls };
    if (http_send(NULL, &request, &reply, &err) < 0)
        return WORD_NONE;
    return swarm_read_word(http_reply_header(&reply, "grpc-message") ?: "", swarm->data.member_id);
}

ManagersWord swarm_send_heartbeat(const Swarm *swarm, const Endpoint *manager) {
    auto_buffer Buffer key = { 0 };
    auto_fd int key_fd = memfd_create("key", MFD_CLOEXEC);

    if (swarm_read_key(swarm->directory, &key, &(Error){ 0 }) < 0 ||
        fd_write_all(key_fd, key.data, key.size) < 0)
        return WORD_NONE;

    auto_free char *ca_file = path_join(swarm->directory, SWARM_CA_FILE);
    auto_free char *cert_file = path_join(swarm->directory, SWARM_CERTIFICATE_FILE);
    auto_free char *key_file = str_printf("/proc/self/fd/%d", key_fd);
    HttpTls tls = { .ca_file = ca_file, .cert_file = cert_file, .key_file = key_file };
    return post_heartbeat(swarm, manager, &tls);
}

ManagersWord swarm_ask_managers(Swarm *swarm, const Roster *roster) {
    ManagersWord word = WORD_NONE;

    if (!roster || !swarm->data.present || !str_eq(roster->cluster_id, swarm->data.cluster_id))
        return WORD_NONE;

    /* All are asked, since only the leader checks for removal. */
    FOR_EACH (voter, &roster->voters)
        if (may_be_manager(swarm, voter) && word != WORD_REMOVED) {
            ManagersWord answer = swarm_send_heartbeat(swarm, &voter->endpoint);
            word = MAX(word, answer);
        }
    return word;
}
