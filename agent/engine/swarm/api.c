#include "engine/swarm/api.h"

#include <inttypes.h>

/* No version suits every daemon: Docker 20.10 ends at 1.41, and 29.0 begins at 1.44. */
enum {
    MINOR_OLDEST = 41,
    MINOR_PREFERRED = 44
};

/* dockerd itself gives up on a join or on a leader after 20 s. */
#define CALL_TIMEOUT (45 * SECOND)

/* Some 10,000 nodes. */
#define REPLY_LIMIT (32 * MIB)

int docker_choose_version(const char *offered, unsigned *ret_minor, Error *err) {
    const char *digits = offered ? str_after(offered, "1.") : NULL;
    uint64_t minor = 0;

    if (!digits || !str_to_u64(digits, &minor))
        return error_permanent(err, -EPROTO, "what answers there is not Docker's Engine API; check Socket=");
    if (minor < MINOR_OLDEST)
        return error_permanent(err, -EPROTO, "Docker's API is version %s; muster needs Docker 20.10 or later",
                               offered);
    *ret_minor = (unsigned) MIN(minor, MINOR_PREFERRED);
    return 0;
}

static int exchange(Docker *docker, const char *path, HttpRequest request, HttpReply *reply, Error *err) {
    auto_free char *url = str_printf("http://docker%s", path);

    request.url = url;
    request.unix_socket = docker->socket;
    request.reply_limit = REPLY_LIMIT;
    int r = http_send(docker->http, &request, reply, err);

    /* The daemon that answers next may be another version. */
    if (r < 0)
        docker->minor_version = 0;
    return r;
}

int docker_greet(Docker *docker, Usec timeout, Error *err) {
    auto_reply HttpReply reply = { 0 };

    int r = exchange(docker, "/_ping", (HttpRequest){ .timeout = timeout }, &reply, err);
    if (r < 0)
        return r;
    r = docker_choose_version(http_reply_header(&reply, "Api-Version"), &docker->minor_version, err);
    return r < 0 ? error_wrap(err, r, "%s", docker->socket) : 0;
}

static void hide_secrets(char *text) {
    for (char *p = text; (p = strstr(p, "SWM")); p++)
        if (str_after(p, "SWMTKN-") || str_after(p, "SWMKEY-"))
            memset(p, '*', strspn(p, LETTERS DIGITS "-+/="));
}

static bool mentions(const char *message, const char *const *phrases) {
    for (; *phrases; phrases++)
        if (strcasestr(message, *phrases))
            return true;
    return false;
}
#define MENTIONS(message, ...) mentions(message, (const char *const[]){ __VA_ARGS__, NULL })

/* By the words, since the statuses differ between versions. */
int docker_explain(long status, const char *message, Error *err) {
    if (MENTIONS(message, "does not match fingerprint"))
        return error_set(err, -EKEYREJECTED, "the join token was rejected: it belongs to another swarm");
    if (MENTIONS(message, "valid join token is necessary"))
        return error_set(err, -EKEYREJECTED,
                         "the join token was rejected: it is not the swarm's current one");
    if (MENTIONS(message, "invalid join token"))
        return error_set(err, -EKEYREJECTED, "the join token was rejected: it is not a token");
    if (MENTIONS(message, "invalid key"))
        return error_set(err, -EKEYREJECTED, "the unlock key was rejected");
    if (MENTIONS(message, "connection error", "all SubConns are in TransientFailure"))
        return error_set(err, -EHOSTUNREACH, "the manager is not reachable from dockerd");
    if (MENTIONS(message, "does not have a leader", "no elected cluster leader", "lost leader status"))
        return error_set(err, -ENOLINK, "the swarm has no leader");
    if (MENTIONS(message, "Timeout was reached before node joined"))
        return error_set(err, -EINPROGRESS, "the join is still going on");
    if (MENTIONS(message, "not a swarm manager"))
        return docker_refuse_as_worker(err);
    if (MENTIONS(message, "update out of sequence"))
        return error_set(err, -ESTALE, "it has just been changed by someone else");

    bool hopeless = MENTIONS(message, "incompatible with swarm mode");
    error_write(err, hopeless, "dockerd says: %s", message);
    hide_secrets(err->text);
    return status == 404 ? -ENOENT : -EREMOTE;
}

HeartbeatReply docker_classify_heartbeat(const char *message, const char *id) {
    auto_free char *removal = str_printf("node %s was removed from swarm", id);

    if (MENTIONS(message, removal))
        return HEARTBEAT_REMOVED;
    if (MENTIONS(message, "node not registered"))
        return HEARTBEAT_DOWN;
    if (MENTIONS(message, "session invalid"))
        return HEARTBEAT_KNOWN;
    return docker_explain(0, message, &(Error){ 0 }) == -ENOLINK ? HEARTBEAT_NO_LEADER : HEARTBEAT_UNANSWERED;
}

/* An upgrade can move the daemon's floor, and to beyond the preferred version. */
static bool follow_version(Docker *docker, const HttpReply *reply, const char *message) {
    const char *digits = str_after(http_reply_header(reply, "Api-Version") ?: "", "1.");
    uint64_t minor = 0;

    if (reply->status != 400 || !strstr(message, "client version") || !digits ||
        !str_to_u64(digits, &minor) || minor < MINOR_OLDEST || minor > UINT16_MAX ||
        minor == docker->minor_version)
        return false;
    docker->minor_version = (unsigned) minor;
    return true;
}

static int fetch(Docker *docker, const char *method, const char *path, json_object *body, HttpReply *reply,
                 Error *err) {
    auto_strlist StrList headers = { 0 };
    HttpRequest request = { .method = method, .headers = &headers, .timeout = CALL_TIMEOUT };

    if (body) {
        strlist_add(&headers, "Content-Type: application/json");
        request.body = json_text(body);
        request.body_size = strlen(request.body);
    }

    int r = docker->minor_version ? 0 : docker_greet(docker, CALL_TIMEOUT, err);
    for (bool first_try = true; r >= 0; first_try = false) {
        auto_free char *versioned = str_printf("/v1.%u%s", docker->minor_version, path);
        auto_json json_object *refusal = NULL;

        r = exchange(docker, versioned, request, reply, err);
        if (r < 0 || reply->status / 100 == 2)
            break;

        (void) json_parse_buffer(&reply->body, &refusal, err);
        auto_free char *status = str_printf("HTTP %ld", reply->status);
        const char *message = json_get_string(refusal, "message") ?: status;
        if (!first_try || !follow_version(docker, reply, message))
            r = docker_explain(reply->status, message, err);
    }
    return r;
}

int docker_call(Docker *docker, const char *method, const char *path, json_object *body, json_object **ret,
                Error *err) {
    auto_reply HttpReply reply = { 0 };

    int r = fetch(docker, method, path, body, &reply, err);
    if (r >= 0 && ret && (r = json_parse_buffer(&reply.body, ret, err)) < 0)
        return error_wrap(err, r, "dockerd's answer to %s", path);
    return r;
}

typedef struct SlowCall {
    const Docker *docker;
    const char *path;
    json_object *body;
} SlowCall;

/* On a connection of its own, since the parent goes on using the other. */
static int make_slow_call(void *argument, UNUSED uint64_t *ret_value, Error *err) {
    const SlowCall *call = argument;
    Docker own = { .socket = call->docker->socket, .minor_version = call->docker->minor_version };

    return docker_call(&own, "POST", call->path, call->body, NULL, err);
}

int docker_begin(Docker *docker, const char *path, json_object *body, Error *err) {
    child_stop(&docker->slow_call);

    int r = child_start(&docker->slow_call, make_slow_call, &(SlowCall){ docker, path, body },
                        2 * CALL_TIMEOUT, err);
    if (r >= 0)
        (void) clock_wait_readable(docker->slow_call.ended, SECOND);
    return r;
}

int docker_collect(Docker *docker, Error *err) {
    if (!child_is_started(&docker->slow_call))
        return 0;
    return child_has_ended(&docker->slow_call) ? child_finish(&docker->slow_call, NULL, NULL, err)
                                               : -EALREADY;
}

int docker_list(Docker *docker, const char *path, JsonVisit visit, void *context, Error *err) {
    auto_reply HttpReply reply = { 0 };

    int r = fetch(docker, "GET", path, NULL, &reply, err);
    if (r >= 0 && (r = json_parse_items(&reply.body, visit, context, err)) < 0)
        return error_wrap(err, r, "dockerd's answer to %s", path);
    return r;
}

pid_t docker_pid(const Docker *docker) {
    auto_free char *directory = path_parent(docker->socket);
    auto_free char *path = path_join(directory, "docker.pid");
    auto_free char *text = file_read_line(path);
    uint64_t pid = 0;

    if (!text || !str_to_u64(text, &pid) || pid < 2 || pid > INT32_MAX)
        return 0;

    auto_free char *name_path = str_printf("/proc/%" PRIu64 "/comm", pid);
    auto_free char *name = file_read_line(name_path);
    return str_eq(name, "dockerd") ? (pid_t) pid : 0;
}

LocalState docker_parse_state(const char *text) {
    static const char *const names[] = {
        [LOCAL_UNKNOWN] = "",      [LOCAL_INACTIVE] = "inactive", [LOCAL_PENDING] = "pending",
        [LOCAL_ACTIVE] = "active", [LOCAL_ERROR] = "error",       [LOCAL_LOCKED] = "locked"
    };

    for (size_t i = 0; i < ELEMENTS(names); i++)
        if (str_eq(text, names[i]))
            return (LocalState) i;
    return LOCAL_UNKNOWN;
}
