#include "engine/kubernetes/observe.h"

#include "engine/kubernetes/api.h"
#include "engine/kubernetes/cluster_wide.h"
#include "engine/kubernetes/nodes.h"
#include "engine/kubernetes/services.h"
#include "engine/kubernetes/setup.h"

#define BOOTSTRAP_PATIENCE (5 * MINUTE)
#define RELAY_PATIENCE (15 * SECOND)
#define LEADER_PATIENCE (2 * MINUTE)

static RecordState observe_record(Kubernetes *k) {
    if (cluster_record_read(k, &k->etcd.base.self, &k->problem) < 0)
        return RECORD_NOT_READ;
    return !k->record ? RECORD_ABSENT : json_get_string(k->record, "settings") ? RECORD_APPLIED : RECORD_BARE;
}

/* This machine's own kubelet wrote the time, so no other clock matters. */
static bool lease_is_fresh(Kubernetes *k) {
    auto_free char *path =
        str_printf("/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/%s", k->name);
    auto_json json_object *lease = NULL;
    struct tm renewed = { 0 };

    return kubernetes_call(k, "GET", path, NULL, &lease, &k->problem) >= 0 &&
           strptime(json_get_text_at(lease, "spec renewTime") ?: "", "%FT%T", &renewed) &&
           time(NULL) - timegm(&renewed) <=
               (time_t) json_get_u64(json_get_object(lease, "spec"), "leaseDurationSeconds");
}

/* The kubelet replaces a static pod's mirror only after the old pod has ended. A missing one proves nothing,
 * since a webhook can refuse it. Once seen, they are not asked again: the balancer is for the API server. */
static bool runs_present_pods(Kubernetes *k) {
    const StrList *names = STRLIST(STATIC_PODS);
    const char *stamp = json_get_string(k->setup, "stamp");
    size_t seen = 0;

    if (str_eq(k->proven_stamp, stamp))
        return true;
    FOR_EACH (name, names) {
        auto_free char *path = str_printf("/api/v1/namespaces/kube-system/pods/%s-%s", *name, k->name);
        auto_json json_object *pod = NULL;

        int r = kubernetes_call(k, "GET", path, NULL, &pod, &k->problem);
        if (r == -ENOENT)
            continue;
        if (r < 0)
            return false;
        if (!str_eq(json_get_text_at(pod, "metadata annotations " SETUP_ANNOTATION), stamp) ||
            !json_get_bool(json_first(json_get_at(pod, "status containerStatuses")), "ready"))
            return error_set(&k->problem, false, "see kubectl logs --namespace=kube-system %s-%s", *name,
                             k->name);
        seen++;
    }
    if (seen == names->count)
        STR_COPY(k->proven_stamp, stamp);
    return true;
}

static bool is_api_server_ready(Kubernetes *k) {
    return kubernetes_call(k, "GET", "/readyz", NULL, NULL, &k->problem) >= 0;
}

static void observe_objects(Kubernetes *k, KubernetesFacts *f) {
    if (k->is_control_plane && !is_api_server_ready(k))
        return;

    f->node = node_read_own(k, &k->problem);
    f->api_is_ready = k->is_control_plane || f->node != NODE_NOT_READ;
    if (f->node < NODE_UNMARKED)
        return;
    f->lease_is_fresh = lease_is_fresh(k);

    /* Asked again, since it may have been the old server that was ready. */
    f->runs_present_pods = k->is_control_plane && runs_present_pods(k) && is_api_server_ready(k);
}

static bool has_lasted(Usec *since, bool holds, Usec now, Usec patience) {
    *since = holds ? *since ?: now : 0;
    return holds && now - *since >= patience;
}

static void look(Kubernetes *k, Usec now) {
    KubernetesFacts *f = &k->facts;

    *f = (KubernetesFacts){ .is_control_plane = k->is_control_plane,
                            .installed = k->installed,
                            .record = k->is_control_plane ? observe_record(k) : RECORD_NOT_READ,
                            .is_set_up = setup_is_done(k),
                            .may_join_again = !k->last_setup || now - k->last_setup >= BOOTSTRAP_PATIENCE,
                            .relay_runs = !k->is_control_plane && runner_runs(&k->relay),
                            .kubelet_runs = runner_runs(&k->kubelet),
                            .problem = k->problem.text };
    f->of_cluster = cluster_record_version(k);
    if (f->is_set_up && (f->record != RECORD_NOT_READ || f->relay_runs))
        observe_objects(k, f);
    if (f->kubelet_runs && f->node < NODE_ABSENT)
        kubelet_explain(k, now, &k->problem);
    f->relay_is_misled = has_lasted(
        &k->misled_since, f->relay_runs && f->node == NODE_NOT_READ && k->server_fails, now, RELAY_PATIENCE);
    f->kubelet_is_overdue =
        has_lasted(&k->absent_since, f->kubelet_runs && f->node == NODE_ABSENT, now, k->absence_patience);
    f->leader_is_overdue =
        has_lasted(&k->bare_since, f->node == NODE_MARKED && f->record == RECORD_BARE, now, LEADER_PATIENCE);
    k->next_look = now + kubernetes_watch_every(k);
}

void kubernetes_observe(Kubernetes *k, const Roster *roster) {
    KubernetesFacts *f = &k->facts;
    Usec now = kubernetes_now(k);

    /* A balancer goes by this node's readiness, so its API server is asked every time. */
    if (!k->move.is_ready || now >= k->next_look ||
        !(k->is_control_plane ? is_api_server_ready(k) : runner_runs(&k->kubelet)))
        look(k, now);

    f->leads = k->is_control_plane && str_eq(k->etcd.status.leader_id, k->etcd.data.member_id);
    f->job = child_is_started(&k->job) ? k->job_kind : JOB_NONE;
    f->job_has_ended = f->job && child_has_ended(&k->job);
    f->cluster_is_outdated = f->leads && cluster_record_is_outdated(k, roster);
    k->move = kubernetes_decide(f);
}
