#include "engine/kubernetes/worker.h"

#include "engine/kubernetes/act.h"
#include "engine/kubernetes/keys.h"
#include "engine/kubernetes/observe.h"
#include "engine/kubernetes/services.h"
#include "engine/kubernetes/setup.h"
#include "engine/secrets.h"

/* A worker that reaches an API server reads the roster only after so many times WatchEvery=. */
enum {
    ROSTER_WATCH_FACTOR = 30
};

static char *note_path(const Kubernetes *k) {
    return path_join(k->etcd_config.data_directory, "worker.json");
}

int worker_read_data(Kubernetes *k, EngineData *ret, Error *err) {
    Host *host = k->etcd.base.host;
    auto_free char *path = note_path(k);
    auto_json json_object *note = NULL;

    int r = host->ops->read_record(host, path, &note, err) ?: json_check_format(note, 1, path, err);
    *ret = (EngineData){ .present = r >= 0 };
    STR_COPY(ret->cluster_id, json_get_string(note, "cluster_id"));
    STR_COPY(ret->member_id, json_get_string(note, "name"));
    return r == -ENOENT ? 0 : r;
}

/* It counts as running even while the kubelet does not, since starting that may need the roster. */
void worker_observe(Kubernetes *k, const EngineData *data, const Roster *roster, EngineView *ret) {
    k->etcd.data = *data;
    if (!data->present) {
        k->drain = (Drain){ 0 };
        *ret = (EngineView){ .detail = "this worker has not joined" };
        return;
    }

    kubernetes_observe(k, roster);
    *ret = (EngineView){ .running = true,
                         .standing = k->drain.is_done   ? STANDING_REMOVED
                                     : k->move.is_ready ? STANDING_MEMBER
                                                        : STANDING_JOINING,
                         .wants_roster = kubernetes_now(k) >= k->next_roster };
    if (!k->move.is_ready)
        STR_COPY(ret->detail, k->move.reason.text);
    k->etcd.view = *ret;
}

int worker_prepare(Kubernetes *k, const Roster *roster, Error *err) {
    k->next_secrets = kubernetes_now(k) + kubernetes_watch_every(k);
    return directory_make(k->etcd_config.data_directory, 0700, err)
               ?: engine_secrets_fetch(&k->etcd.base, &kubernetes_secrets_kind, roster, err);
}

int worker_tend(Kubernetes *k, const Roster *roster, Error *err) {
    if (k->etcd.view.wants_roster)
        k->next_roster = kubernetes_now(k) + ROSTER_WATCH_FACTOR * kubernetes_watch_every(k);

    /* It holds a token, which is needed no more once the kubelet's own files have reached the disk. */
    int r = k->move.is_ready && access(BOOTSTRAP_KUBECONFIG, F_OK) == 0
                ? setup_sync(err) ?: file_remove(BOOTSTRAP_KUBECONFIG, err)
                : 0;
    return r ?: relay_note_roster(k, roster, err) ?: kubernetes_act(k, roster, err);
}

int worker_join(Kubernetes *k, const Roster *roster, Error *err) {
    Host *host = k->etcd.base.host;
    auto_free char *path = note_path(k);
    auto_json json_object *note = json_new_object();

    if (k->etcd.data.present)
        return worker_tend(k, roster, err) ?: error_set(err, -EAGAIN, "%s", k->move.reason.text);

    json_set_u64(note, "format", 1);
    json_set_string(note, "cluster_id", roster->cluster_id);
    json_set_string(note, "name", k->name);
    return host->ops->write_record(host, path, note, err);
}

/* After a restore the kubelet's certificate still works, so it is taken only from a node that has left. */
int worker_set_aside(Kubernetes *k, const char *destination, Error *err) {
    auto_free char *path = note_path(k);

    child_stop(&k->job);
    k->move.is_ready = false;
    int r = runner_stop(&k->kubelet, err);
    if (r >= 0 && k->drain.is_done)
        r = setup_invalidate(k, err) ?: setup_forget_worker(err);
    return r < 0 ? r : runner_set_aside(&k->relay, path, destination, err);
}
