#include "engine/kubernetes/drain.h"

#include "base/encoding.h"
#include "base/log.h"
#include "engine/kubernetes/api.h"
#include "engine/kubernetes/nodes.h"

#define ROUND_PAUSE SECOND

/* A control plane's vote matters more than its pods, and the others wait for it to leave. */
#define CONTROL_PLANE_PATIENCE (30 * SECOND)

/* As for kubectl drain: what the node itself or a DaemonSet runs would only come back. */
static bool may_stay(json_object *pod) {
    JSON_FOR_EACH (owner, json_get_at(pod, "metadata ownerReferences"))
        if (str_eq(json_get_string(owner, "kind"), "DaemonSet"))
            return true;
    return json_get_at(pod, "metadata annotations kubernetes.io/config.mirror") ||
           STR_IN(json_get_text_at(pod, "status phase"), "Succeeded", "Failed");
}

static int evict(Kubernetes *k, json_object *pod, Error *err) {
    const char *name = json_get_text_at(pod, "metadata name") ?: "";
    auto_free char *namespace = percent_encode(json_get_text_at(pod, "metadata namespace") ?: "", "");
    auto_free char *encoded = percent_encode(name, "");
    auto_free char *path = str_printf("/api/v1/namespaces/%s/pods/%s/eviction", namespace, encoded);
    auto_json json_object *eviction = json_new_object();

    /* A StatefulSet gives the same name to the pod's successor. */
    json_set_string(eviction, "apiVersion", "policy/v1");
    json_set_string(eviction, "kind", "Eviction");
    json_set_text_at(eviction, "metadata name", name);
    json_set_text_at(eviction, "deleteOptions preconditions uid", json_get_text_at(pod, "metadata uid"));

    int r = kubernetes_call(k, "POST", path, eviction, NULL, err);
    return r < 0 && r != -ENOENT ? error_wrap(err, r, "pod %s/%s", namespace, name) : 0;
}

/* -EBUSY while pods remain. */
static int drain_once(Kubernetes *k, Error *err) {
    auto_free char *path = str_printf("/api/v1/pods?fieldSelector=spec.nodeName%%3D%s", k->name);
    auto_json json_object *pods = NULL;
    Error obstacle = { .text = "they are shutting down" };
    size_t remaining = 0;
    bool answers = true;

    NodeState node = node_read_own(k, err);
    if (node == NODE_ABSENT || node == NODE_FORBIDDEN)
        return 0;

    int r = node == NODE_NOT_READ ? -EAGAIN : node_mark_draining(k, err);
    if (r >= 0)
        r = kubernetes_call(k, "GET", path, NULL, &pods, err);
    if (r < 0)
        return error_wrap(err, -EAGAIN, "cannot drain this node");

    JSON_FOR_EACH (pod, json_get_array(pods, "items")) {
        remaining += !may_stay(pod);
        if (answers && !may_stay(pod) && !json_get_at(pod, "metadata deletionTimestamp"))
            answers = evict(k, pod, &obstacle) != -ETIMEDOUT;
    }
    return remaining
               ? error_set(err, -EBUSY, "draining: %zu pods are still here: %s", remaining, obstacle.text)
               : 0;
}

int kubernetes_drain(Kubernetes *k, Error *err) {
    Usec now = kubernetes_now(k);

    k->drain.last_move = now;
    k->drain.began = k->drain.began ?: now;
    if (k->drain.is_done)
        return 0;

    if (now >= k->drain.next_round) {
        k->drain.next_round = now + ROUND_PAUSE;
        k->drain.result = drain_once(k, &k->drain.problem);
        if (k->drain.result == -EBUSY || !k->drain.last_answer)
            k->drain.last_answer = now;
    }

    bool gives_up = now - k->drain.began >= k->config->drain_deadline ||
                    (k->is_control_plane && now - k->drain.last_answer >= CONTROL_PLANE_PATIENCE);
    *err = k->drain.problem;
    if (k->drain.result < 0 && !gives_up)
        return -EAGAIN;

    /* Unmarked, the Node goes with its VM. Deleting it sooner would start a second copy of a pod that runs
     * on. */
    if (k->drain.result < 0)
        log_warning("leaving all the same: %s", err->text);
    else
        (void) node_mark_left(k, err);
    k->drain.is_done = true;
    return 0;
}
