#include "engine/swarm/labels.h"

#include <signal.h>
#include <sys/stat.h>

#include "base/log.h"

#define RELOAD_PATIENCE MINUTE

static void wanted_labels(const Swarm *swarm, StrList *out) {
    strlist_addf(out, LABEL_NODE "=%s", swarm->base.node_id);
    strlist_addf(out, LABEL_ROLE "=%s", swarm->base.config->cluster.role);
    FOR_EACH (label, &swarm->config->labels)
        strlist_addf(out, LABEL_OF_USER "%s", *label);
}

void swarm_compare_labels(const Swarm *swarm, json_object *labels, LocalInfo *info) {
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
        pid_t pid = docker_pid(&swarm->docker);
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
