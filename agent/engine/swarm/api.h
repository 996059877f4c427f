/* Docker's Engine API. No error made here holds a join token or an unlock key. */
#pragma once

#include "engine/swarm/model.h"
#include "io/child.h"
#include "io/http.h"
#include "io/json.h"

typedef struct Docker {
    const char *socket;
    Http *http;
    unsigned minor_version; /* of the API, once agreed */
    Child slow_call;
} Docker;

/* Agrees on the API's version. The other calls do so when they must. */
int docker_greet(Docker *docker, Usec timeout, Error *err);

/* `body` is borrowed, and `ret` optional. Beside http_send()'s errors:
 *   -ENOLINK       the swarm has no leader
 *   -EKEYREJECTED  a join token or an unlock key is wrong
 *   -EHOSTUNREACH  dockerd cannot connect to the manager
 *   -EINPROGRESS   the join goes on in the background
 *   -EPERM         this node is no manager
 *   -ESTALE        the object has changed since it was read
 *   -ENOENT, -EREMOTE  no such object; any other refusal */
int docker_call(Docker *docker, const char *method, const char *path, json_object *body, json_object **ret,
                Error *err);

/* A POST that dockerd may take long to answer goes on in a child process, one at a time. The first waits a
 * second for a prompt answer. The other never waits, and gives the result once: -EALREADY while the call goes
 * on, and 0 if there is none. */
int docker_begin(Docker *docker, const char *path, json_object *body, Error *err);
int docker_collect(Docker *docker, Error *err);

/* For a reply that is an array of any length; see json_parse_items(). */
int docker_list(Docker *docker, const char *path, JsonVisit visit, void *context, Error *err);

/* The code above for a refusal with this status and message. */
int docker_explain(long status, const char *message, Error *err);

/* What a heartbeat's grpc-message says about the node with this id. */
HeartbeatReply docker_classify_heartbeat(const char *message, const char *id);

/* The version to speak to a daemon whose newest is `offered`, such as "1.41". */
int docker_choose_version(const char *offered, unsigned *ret_minor, Error *err);

static inline int docker_refuse_as_worker(Error *err) {
    return error_set(err, -EPERM, "only a manager can see or change the swarm's nodes");
}

/* By the pid file beside its socket; 0 if it has none that is alive. */
pid_t docker_pid(const Docker *docker);

LocalState docker_parse_state(const char *text);
