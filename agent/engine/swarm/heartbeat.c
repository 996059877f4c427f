#include "engine/swarm/heartbeat.h"

#include <sys/mman.h>

#include "engine/swarm/disk.h"
#include "engine/swarm/manager.h"

/* A heartbeat without a session is always refused, and so changes nothing. */
static HeartbeatReply post_heartbeat(const Swarm *swarm, const Endpoint *manager, const HttpTls *tls) {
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
        return HEARTBEAT_UNANSWERED;
    return docker_classify_heartbeat(http_reply_header(&reply, "grpc-message") ?: "", swarm->data.member_id);
}

HeartbeatReply swarm_send_heartbeat(const Swarm *swarm, const Endpoint *manager) {
    auto_buffer Buffer key = { 0 };
    auto_fd int key_fd = memfd_create("key", MFD_CLOEXEC);

    if (swarm_read_key(swarm->directory, &key, &(Error){ 0 }) < 0 ||
        fd_write_all(key_fd, key.data, key.size) < 0)
        return HEARTBEAT_UNANSWERED;

    auto_free char *ca_file = path_join(swarm->directory, SWARM_CA_FILE);
    auto_free char *cert_file = path_join(swarm->directory, SWARM_CERTIFICATE_FILE);
    auto_free char *key_file = str_printf("/proc/self/fd/%d", key_fd);
    HttpTls tls = { .ca_file = ca_file, .cert_file = cert_file, .key_file = key_file };
    return post_heartbeat(swarm, manager, &tls);
}

HeartbeatReply swarm_ask_managers(Swarm *swarm, const Roster *roster) {
    HeartbeatReply best = HEARTBEAT_UNANSWERED;

    if (!roster || !swarm->data.present || !str_eq(roster->cluster_id, swarm->data.cluster_id))
        return HEARTBEAT_UNANSWERED;

    /* All are asked, since only the leader checks for removal. */
    FOR_EACH (voter, &roster->voters)
        if (contact_is_usable(&swarm->base, voter) && best != HEARTBEAT_REMOVED) {
            HeartbeatReply answer = swarm_send_heartbeat(swarm, &voter->endpoint);
            best = MAX(best, answer);
        }
    return best;
}
