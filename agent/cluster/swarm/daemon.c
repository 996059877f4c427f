#include "cluster/swarm/daemon.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/stat.h>

#include "base/log.h"

#define RELOAD_PATIENCE MINUTE

pid_t swarm_daemon_pid(const Swarm *swarm) {
    auto_free char *directory = path_parent(swarm->config->socket);
    auto_free char *path = path_join(directory, "docker.pid");
    auto_free char *text = file_read_line(path);
    uint64_t pid = 0;

    if (!text || !str_to_u64(text, &pid) || pid < 2 || pid > INT32_MAX)
        return 0;

    auto_free char *name_path = str_printf("/proc/%" PRIu64 "/comm", pid);
    auto_free char *name = file_read_line(name_path);
    return str_eq(name, "dockerd") ? (pid_t) pid : 0;
}

static void wanted_labels(const Swarm *swarm, StrList *out) {
    strlist_addf(out, LABEL_NODE "=%s", swarm->base.node_id);
    strlist_addf(out, LABEL_ROLE "=%s", swarm->base.config->cluster.role);
    FOR_EACH (label, &swarm->config->labels)
        strlist_addf(out, LABEL_OF_USER "%s", *label);
}

static void compare_labels(const Swarm *swarm, json_object *labels, LocalInfo *info) {
    auto_strlist StrList wanted = { 0 };
    auto_strlist StrList ours = { 0 };

    wanted_labels(swarm, &wanted);
    JSON_FOR_EACH (label, labels)
        if (str_after(json_as_string(label) ?: "", LABEL_PREFIX))
            strlist_add(&ours, json_as_string(label));
    info->labelled_by_others = json_count(labels) > ours.count;
    info->labelled = ours.count == wanted.count;
    FOR_EACH (label, &wanted)
        info->labelled &= strlist_has(&ours, *label);
}

static bool same_directory(const char *a, const char *b) {
    struct stat first, second;

    return str_eq(a, b) || (stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
                            first.st_ino == second.st_ino);
}

static int read_info(Swarm *swarm, LocalInfo *ret, Error *err) {
    auto_json json_object *info = NULL;

    /* While its start is held up, dockerd's socket takes connections and answers none. */
    bool starting = !swarm->docker.minor_version && swarm_daemon_pid(swarm) == 0;
    int r = starting ? docker_greet(&swarm->docker, 2 * SECOND, err) : 0;
    if (r >= 0)
        r = docker_call(&swarm->docker, "GET", "/info", NULL, &info, err);
    if (r < 0)
        return err->permanent ? r : error_wrap(err, r, "dockerd does not answer");

    json_object *about = json_get_object(info, "Swarm");
    const char *root = json_get_string(info, "DockerRootDir") ?: "";
    const char *id = json_get_string(about, "NodeID"), *state = json_get_string(about, "LocalNodeState");
    if (!same_directory(root, swarm->config->data_directory))
        return error_fatal(err, -EINVAL,
                           "dockerd keeps its data in %s, not %s; set DataDirectory= in [Swarm]", root,
                           swarm->config->data_directory);
    if (!str_empty(id) && !str_eq(id, swarm->data.member_id))
        return error_set(err, -EAGAIN, "dockerd is swarm node %s, whose certificate is not in %s", id,
                         swarm->directory);
    if (docker_parse_state(state) == LOCAL_UNKNOWN)
        return error_set(err, -EBADMSG, "dockerd's swarm state is '%s', which muster does not know",
                         state ?: "");

    ret->state = docker_parse_state(state);
    ret->manager = json_get_bool(about, "ControlAvailable");
    compare_labels(swarm, json_get_array(info, "Labels"), ret);
    (void) docker_explain(0, json_get_string(about, "Error") ?: "", err);
    return 0;
}

void swarm_ask_daemon(Swarm *swarm) {
    Usec began = swarm_now(swarm);
    LocalInfo info = { 0 };

    if (began < swarm->local.good_until)
        return;
    swarm->seen_running |= read_info(swarm, &info, &info.trouble) >= 0;

    /* dockerd runs several programs to answer, so asking without pause would slow what is waited for. */
    Usec ended = swarm_now(swarm);
    info.good_until =
        ended + MIN(20 * (ended - began), info.state == LOCAL_ACTIVE ? 20 * SECOND : 5 * SECOND);
    if (info.state != swarm->local.state) {
        swarm->state_since = ended;
        swarm->next_word = 0;
    }
    swarm->local = info;
}

int swarm_start(Engine *engine, Error *err) {
    Swarm *swarm = as_swarm(engine);

    /* systemd restarts a dockerd that crashes. One that stays stopped was stopped for a backup or an upgrade.
     */
    if (swarm->seen_running)
        return error_set(err, -EAGAIN, DOCKER_UNIT " has stopped; start it again");

    int r = attempt_due(swarm, &swarm->starting, err);
    if (r < 0)
        return r;
    r = engine->host->ops->start(engine->host, DOCKER_UNIT, err);
    if (r >= 0)
        error_write(err, false, DOCKER_UNIT " does not start; see journalctl -u " DOCKER_UNIT);
    (void) attempt_ended(swarm, &swarm->starting, -EAGAIN, err);
    return r;
}

int swarm_require_daemon(Swarm *swarm, Error *err) {
    if (!swarm->view.running) {
        int r = swarm_start(&swarm->base, err);
        return r < 0 ? r : error_set(err, -EAGAIN, "starting " DOCKER_UNIT);
    }
    if (swarm->local.state != LOCAL_UNKNOWN)
        return 0;
    *err = swarm->local.trouble;
    return -EAGAIN;
}

static int read_settings(const char *path, json_object **ret, Error *err) {
    auto_buffer Buffer text = { 0 };

    int r = file_read(path, MIB, &text, err);
    if (r < 0 && r != -ENOENT)
        return r;
    if (text.size == strspn(buffer_text(&text), WHITESPACE)) {
        *ret = json_new_object();
        return 0;
    }
    r = json_parse(text.data, text.size, ret, err);
    if (r < 0 || !json_object_is_type(*ret, json_type_object))
        return error_set(err, -EBADMSG, "%s is not a JSON object", path);
    return 0;
}

/* dockerd takes labels only from its flags or from this file. All else in the file is kept. */
static int write_labels(const Swarm *swarm, Error *err) {
    auto_free char *path = realpath(swarm->config->config_file, NULL) ?: str_dup(swarm->config->config_file);
    auto_free char *directory = path_parent(path);
    auto_json json_object *settings = NULL;
    auto_strlist StrList labels = { 0 };
    struct stat st = { .st_mode = 0644 };

    int r = read_settings(path, &settings, err);
    if (r < 0)
        return r;
    JSON_FOR_EACH (label, json_get_array(settings, "labels"))
        if (json_as_string(label) && !str_after(json_as_string(label), LABEL_PREFIX))
            strlist_add(&labels, json_as_string(label));
    if (swarm->local.labelled_by_others && !json_get_array(settings, "labels"))
        return error_set(
            err, -EEXIST,
            "dockerd has labels from --label, and would not start with more in %s; move them there", path);

    wanted_labels(swarm, &labels);
    json_set(settings, "labels", json_from_strlist(&labels));
    (void) stat(path, &st);
    r = directory_make(directory, 0755, err);
    return r < 0 ? r : json_write_file(path, settings, st.st_mode & 0777, WRITE_DURABLE, err);
}

static int place_labels(Swarm *swarm, Error *err) {
    if (!swarm->labels_due) {
        int r = write_labels(swarm, err);
        if (r < 0)
            return r;

        /* This is what `systemctl reload docker` does. No container is disturbed. */
        pid_t pid = swarm_daemon_pid(swarm);
        if (pid > 0)
            (void) kill(pid, SIGHUP);
        swarm->labels_due = swarm_now(swarm) + RELOAD_PATIENCE;
    }
    if (swarm_now(swarm) < swarm->labels_due)
        return error_set(err, -EINPROGRESS, "waiting for dockerd to take its labels from %s",
                         swarm->config->config_file);
    return error_set(err, -ETIMEDOUT,
                     "dockerd has not taken its labels from %s; reload it, or set ConfigFile=",
                     swarm->config->config_file);
}

int swarm_ensure_labels(Swarm *swarm, Error *err) {
    if (swarm->local.labelled)
        swarm->labels_due = 0;
    if (swarm->local.labelled || swarm->labels_given_up)
        return 0;

    int r = place_labels(swarm, err);
    if (r == -EINPROGRESS)
        return r;
    if (swarm->config->labels.count > 0)
        return error_wrap(err, r, "Label= cannot be applied");
    log_warning("going on without the engine label that tells the swarm this node's id: %s", err->text);
    swarm->labels_given_up = true;
    return 0;
}

int swarm_leave(Swarm *swarm, Error *err) {
    swarm_forget_state(swarm);
    return docker_call(&swarm->docker, "POST", "/swarm/leave?force=1", NULL, NULL, err);
}
