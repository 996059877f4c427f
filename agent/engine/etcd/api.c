#include "engine/etcd/api.h"

#include <inttypes.h>

#include "base/memory.h"
#include "config/value.h"
#include "engine/contacts.h"
#include "engine/etcd/root.h"
#include "engine/peers.h"

#define PEER_MEMBERS "/members" /* the one route that is asked of the peer port */
enum {
    MEMBER_COUNT_MAX = 256
};

char *etcd_url(const Etcd *etcd, const char *address, uint64_t port) {
    auto_free char *authority = host_and_port(address, port);

    return str_printf("%s://%s", etcd->tls ? "https" : "http", authority);
}

static int send_request(Etcd *etcd, const char *origin, const char *path, json_object *body, HttpReply *reply,
                        Error *err) {
    auto_free char *url = str_printf("%s%s", origin, path);
    auto_strlist StrList headers = { 0 };
    const CertificateFiles *files = str_eq(path, PEER_MEMBERS) ? &etcd->peer_files : &etcd->client_files;
    const HttpTls tls = { files->ca, files->certificate, files->key };
    const char *text = body ? json_text(body) : NULL;

    /* Removes curl's Accept header, for which etcd would log a warning at every call. */
    strlist_add(&headers, "Accept:");

    /* A refusal at once in place of a hang. The status is wanted with or without a leader. */
    if (!str_ends_with(path, "/status"))
        strlist_add(&headers, "Grpc-Metadata-hasleader: true");
    return http_send(etcd->http,
                     &(HttpRequest){
                         .method = body ? "POST" : "GET",
                         .url = url,
                         .headers = &headers,
                         .body = text,
                         .body_size = text ? strlen(text) : 0,
                         .timeout = ETCD_CALL_TIMEOUT,
                         .tls = etcd->tls && access(files->key, R_OK) == 0 ? &tls : NULL,
                     },
                     reply, err);
}

int etcd_refusal(const char *origin, const char *message, Error *err) {
    return error_set(err, -EREMOTE, "%s says: %.200s", origin, str_after(message, "etcdserver: ") ?: message);
}

/* -EREMOTE when etcd itself refused. `ret` may be NULL. */
static int call(Etcd *etcd, const Endpoint *member, const char *path, json_object *body, json_object **ret,
                Error *err) {
    auto_free char *origin = etcd_url(etcd, member->address, member->client_port);
    auto_json json_object *nothing = json_new_object();
    auto_json json_object *answer = NULL;
    auto_reply HttpReply reply = { 0 };

    int r = send_request(etcd, origin, path, body ?: nothing, &reply, err);
    if (r < 0)
        return r;

    r = json_parse_buffer(&reply.body, &answer, err);
    if (reply.status != 200)
        return etcd_refusal(origin, json_get_string(answer, "message") ?: buffer_text(&reply.body), err);
    if (r < 0)
        return error_wrap(err, r, "the reply from %s", origin);
    if (ret)
        *ret = TAKE(answer);
    return 0;
}

/* The gateway writes 64-bit ids as decimal strings, and leaves zero out. */
static bool take_id(json_object *object, const char *key, char out[ID_SIZE]) {
    uint64_t id = 0;

    out[0] = '\0';
    if (str_to_u64(json_get_string(object, key), &id) && id != 0)
        str_format(out, ID_SIZE, "%" PRIx64, id);
    return out[0] != '\0';
}

static const char *find_alarm(json_object *status) {
    json_object *errors = json_get_array(status, "errors");
    const char *text = errors ? json_text(errors) : "";

    return strstr(text, "CORRUPT") ? "CORRUPT" : strstr(text, "NOSPACE") ? "NOSPACE" : NULL;
}

int etcd_status(Etcd *etcd, const Endpoint *member, EtcdStatus *ret, Error *err) {
    auto_json json_object *answer = NULL;

    int r = call(etcd, member, "/v3/maintenance/status", NULL, &answer, err);
    if (r < 0)
        return r;

    json_object *header = json_get_object(answer, "header");
    if (!take_id(header, "cluster_id", ret->cluster_id) || !take_id(header, "member_id", ret->member_id))
        return error_set(err, -EBADMSG, "what answers at %s is not etcd", member->address);
    (void) take_id(answer, "leader", ret->leader_id);
    ret->learner = json_get_bool(answer, "isLearner");
    ret->alarm = find_alarm(answer);
    if (!str_to_u64(json_get_string(header, "revision"), &ret->revision))
        ret->revision = 0;
    return 0;
}

int etcd_stream(Etcd *etcd, const char *path, Sink sink, void *context, Error *err) {
    auto_free char *origin = etcd_url(etcd, etcd->base.self.address, etcd->base.self.client_port);
    auto_free char *url = str_printf("%s%s", origin, path);
    const HttpTls tls = { etcd->client_files.ca, etcd->client_files.certificate, etcd->client_files.key };
    auto_reply HttpReply reply = { 0 };
    const HttpRequest request = {
        .method = "POST",
        .url = url,
        .timeout = MINUTE,
        .tls = etcd->tls ? &tls : NULL,
        .sink = sink,
        .sink_context = context,
    };

    int r = http_send(etcd->http, &request, &reply, err);
    if (r >= 0 && reply.status != 200)
        return error_set(err, -EREMOTE, "%s says: %.200s", origin, buffer_text(&reply.body));
    return r;
}

bool etcd_is_denial(int result, const Error *err) {
    return result == -EREMOTE &&
           (strstr(err->text, "user name is empty") || strstr(err->text, "permission denied"));
}

/* With user authentication on, etcd turns a call down only after the quorum has dealt with it. */
static int allowing_denial(int result, const Error *err) {
    return etcd_is_denial(result, err) ? 0 : result;
}

/* Listing the alarms goes through the log, and changes no key or revision. */
int etcd_flush_log(Etcd *etcd, Error *err) {
    return allowing_denial(call(etcd, &etcd->base.self, "/v3/maintenance/alarm", NULL, NULL, err), err);
}

static int quorum_read(Etcd *etcd, const Endpoint *voter, Error *err) {
    auto_json json_object *request = json_new_object();

    json_set_string(request, "key", "AA==");
    json_set_bool(request, "count_only", true);
    return allowing_denial(call(etcd, voter, "/v3/kv/range", request, NULL, err), err);
}

static bool take_url(json_object *object, const char *key, Endpoint *ret) {
    const char *url = json_as_string(json_first(json_get_array(object, key)));
    const char *authority = str_after(url, "https://") ?: str_after(url, "http://");

    return authority && peer_parse(authority, ret);
}

static bool parse_member(json_object *object, Member *member) {
    Endpoint client = { 0 };

    STR_COPY(member->node, json_get_string(object, "name"));
    member->role = json_get_bool(object, "isLearner") ? "learner" : "voter";
    member->health = "unknown";
    (void) take_url(object, "peerURLs", &member->endpoint);
    if (take_url(object, "clientURLs", &client))
        member->endpoint.client_port = client.peer_port;
    return take_id(object, "ID", member->id);
}

int etcd_list(Etcd *etcd, const Endpoint *voter, EtcdMembership *ret, Error *err) {
    auto_json json_object *answer = NULL;

    int r = quorum_read(etcd, voter, err);
    if (r >= 0)
        r = call(etcd, voter, "/v3/cluster/member/list", NULL, &answer, err);
    if (r < 0)
        return r;

    json_object *members = json_get_array(answer, "members");
    bool sound = take_id(json_get_object(answer, "header"), "cluster_id", ret->cluster_id) &&
                 json_count(members) > 0 && json_count(members) <= MEMBER_COUNT_MAX;
    members_clear(&ret->members);
    JSON_FOR_EACH (object, members)
        sound = sound && parse_member(object, APPEND(&ret->members));
    ret->asked = *voter;
    return sound ? 0 : error_set(err, -EBADMSG, "%s sent a member list that makes no sense", voter->address);
}

typedef struct Inquiry {
    Etcd *etcd;
    const Roster *roster;
    EtcdMembership *seen;
} Inquiry;

static int list_from_voter(void *context, const Voter *voter, Error *err) {
    const Inquiry *inquiry = context;

    int r = etcd_list(inquiry->etcd, &voter->endpoint, inquiry->seen, err);
    if (r >= 0 && !str_eq(inquiry->seen->cluster_id, inquiry->roster->cluster_id))
        return error_set(err, -EEXIST, "%s is in cluster %s, but the roster names cluster %s",
                         voter->endpoint.address, inquiry->seen->cluster_id, inquiry->roster->cluster_id);
    return r;
}

int etcd_list_from_others(Etcd *etcd, const Roster *roster, EtcdMembership *ret, Error *err) {
    int r = contacts_ask(&etcd->base, roster, &etcd->preferred_contact, list_from_voter,
                         &(Inquiry){ etcd, roster, ret }, err);

    return r < 0 ? error_wrap(err, r, "no voter with quorum answers") : 0;
}

int etcd_list_from_any(Etcd *etcd, const Roster *roster, EtcdMembership *ret, Error *err) {
    int r = etcd_list(etcd, &etcd->base.self, ret, err);

    if (roster && (r < 0 || !str_eq(ret->cluster_id, roster->cluster_id)))
        return etcd_list_from_others(etcd, roster, ret, err);
    return r;
}

static int call_to_change(Etcd *etcd, const Endpoint *voter, const MemberChange *change, Error *err) {
    auto_json json_object *request = json_new_object();
    auto_free char *url = etcd_url(etcd, etcd->base.self.address, etcd->base.self.peer_port);

    if (change->member_id) {
        auto_free char *decimal = str_printf("%llu", strtoull(change->member_id, NULL, 16));
        json_set_string(request, change->id_key, decimal);
    }
    if (change->with_own_url)
        json_append_string(json_set(request, "peerURLs", json_new_array()), url);
    if (change->as_learner)
        json_set_bool(request, "isLearner", true);
    return call(etcd, voter, change->route, request, NULL, err);
}

static int make_change(Etcd *etcd, const Endpoint *voter, const MemberChange *change, Error *err) {
    int r = call_to_change(etcd, voter, change, err);

    return etcd_is_denial(r, err) ? etcd_change_as_root(etcd, voter, change, err) : r;
}

int etcd_add_learner(Etcd *etcd, const Endpoint *voter, Error *err) {
    const MemberChange change = { "/v3/cluster/member/add", "Cluster/MemberAdd", .with_own_url = true,
                                  .as_learner = true };

    return make_change(etcd, voter, &change, err);
}

int etcd_promote(Etcd *etcd, const Endpoint *voter, const char *member_id, Error *err) {
    const MemberChange change = { "/v3/cluster/member/promote", "Cluster/MemberPromote", "ID", member_id };
    auto_membership EtcdMembership seen = { 0 };
    EtcdStatus status;

    int r = call_to_change(etcd, voter, &change, err);
    if (!etcd_is_denial(r, err))
        return r;

    /* A follower would pass it on to the leader without the user's name. */
    r = etcd_status(etcd, voter, &status, err);
    if (r >= 0)
        r = etcd_list(etcd, voter, &seen, err);
    if (r < 0)
        return r;
    const Member *leader = etcd_find_id(&seen.members, status.leader_id);
    return etcd_change_as_root(etcd, leader ? &leader->endpoint : voter, &change, err);
}

int etcd_remove(Etcd *etcd, const Endpoint *voter, const char *member_id, Error *err) {
    const MemberChange change = { "/v3/cluster/member/remove", "Cluster/MemberRemove", "ID", member_id };

    return make_change(etcd, voter, &change, err);
}

int etcd_transfer_leadership(Etcd *etcd, const char *successor_id, Error *err) {
    const MemberChange change = { "/v3/maintenance/transfer-leadership", "Maintenance/MoveLeader", "targetID",
                                  successor_id };

    return make_change(etcd, &etcd->base.self, &change, err);
}

int etcd_update_peer_url(Etcd *etcd, const Endpoint *voter, const char *member_id, Error *err) {
    const MemberChange change = { "/v3/cluster/member/update", "Cluster/MemberUpdate", "ID", member_id,
                                  .with_own_url = true };

    return make_change(etcd, voter, &change, err);
}

int etcd_greet_peer(Etcd *etcd, const Endpoint *peer, Error *err) {
    auto_free char *origin = etcd_url(etcd, peer->address, peer->peer_port);
    auto_reply HttpReply reply = { 0 };

    int r = send_request(etcd, origin, PEER_MEMBERS, NULL, &reply, err);
    if (r >= 0 && reply.status != 200)
        return error_set(err, -EBADMSG, "%s answers with HTTP status %ld", origin, reply.status);
    return r;
}

/* The peer port decides: without quorum the client port accepts connections and never answers. */
void etcd_probe(Engine *engine, const Endpoint *peer, PeerView *ret) {
    Etcd *etcd = as_etcd(engine);
    auto_free char *origin = etcd_url(etcd, peer->address, peer->peer_port);
    auto_reply HttpReply reply = { 0 };
    EtcdStatus status;
    Error err;

    int r = send_request(etcd, origin, PEER_MEMBERS, NULL, &reply, &err);
    const char *cluster_id = http_reply_header(&reply, "X-Etcd-Cluster-Id");
    *ret = (PeerView){ .answer = PEER_UNCLEAR };
    if (r == -ECONNREFUSED)
        ret->answer = PEER_NO_CLUSTER;
    else if (r == -ETIMEDOUT || r == -EHOSTUNREACH)
        ret->answer = PEER_SILENT;
    else if (etcd_status(etcd, peer, &status, &(Error){ 0 }) >= 0) {
        cluster_id = status.cluster_id;
        STR_COPY(ret->member_id, status.member_id);
    }

    if (cluster_id) {
        ret->answer = PEER_IN_CLUSTER;
        STR_COPY(ret->cluster_id, name_is_valid(cluster_id) ? cluster_id : "");
        STR_FORMAT(ret->detail, "%s is a member of etcd cluster %.32s", origin, cluster_id);
    } else if (r < 0)
        STR_COPY(ret->detail, err.text);
    else
        STR_FORMAT(ret->detail, "%s answers with HTTP status %ld, not as etcd", origin, reply.status);
}

const Member *etcd_find_id(const Members *members, const char *member_id) {
    FOR_EACH (member, members)
        if (str_eq(member->id, member_id))
            return member;
    return NULL;
}

const Member *etcd_find_peer(const Members *members, const Endpoint *endpoint) {
    FOR_EACH (member, members)
        if (str_eq(member->endpoint.address, endpoint->address) &&
            member->endpoint.peer_port == endpoint->peer_port)
            return member;
    return NULL;
}
