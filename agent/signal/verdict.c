#include "signal/verdict.h"

#include "node/machine.h"

#define RECORD_NAME "verdict.json"

enum {
    FORMAT = 1
};

static char *machine_or_null(void) {
    char *machine = NULL;
    Error ignored;

    return machine_identity(&machine, &ignored) < 0 ? NULL : machine;
}

Verdict verdict_make(const Node *node, bool success, const char *reason) {
    char *machine = machine_or_null();

    return (Verdict){
        .node = str_dup(node->id ?: machine ?: "unknown"),
        .machine = machine,
        .unidentified = !node->id,
        .success = success,
        .reason = str_visible(reason),
    };
}

void verdict_clear(Verdict *verdict) {
    free(verdict->node);
    free(verdict->machine);
    free(verdict->reason);
    strlist_clear(&verdict->delivered);
    *verdict = (Verdict){ 0 };
}

const char *verdict_status(const Verdict *verdict) {
    return verdict->success ? "success" : "failure";
}

char *verdict_describe(const Verdict *verdict, const char *fate, const char *recipients) {
    return verdict->success ? str_printf("success %s by %s", fate, recipients)
                            : str_printf("failure %s by %s: %s", fate, recipients, verdict->reason);
}

static bool belongs_to(json_object *record, const Node *node) {
    if (node->id && !json_get_bool(record, "unidentified"))
        return str_eq(json_get_string(record, "node"), node->id);

    auto_free char *machine = machine_or_null();
    return str_eq(json_get_string(record, "machine"), machine);
}

int verdict_load(const char *state_directory, const Node *node, Verdict *ret, Error *err) {
    auto_free char *path = path_join(state_directory, RECORD_NAME);
    auto_buffer Buffer text = { 0 };
    auto_json json_object *record = NULL;

    int r = file_read(path, 64 * KIB, &text, err);
    if (r < 0)
        return r == -ENOENT ? 0 : r;
    if (json_parse_buffer(&text, &record, err) >= 0 && (r = json_check_format(record, FORMAT, path, err)) < 0)
        return r;

    const char *status = json_get_string(record, "status");
    if (!json_get_string(record, "node") || !(str_eq(status, "success") || str_eq(status, "failure")))
        return error_permanent(err, -EBADMSG, "%s is damaged; remove it to let this node signal again", path);
    if (!belongs_to(record, node))
        return 0;

    *ret = (Verdict){
        .node = str_dup(json_get_string(record, "node")),
        .machine = str_dup(json_get_string(record, "machine")),
        .unidentified = json_get_bool(record, "unidentified"),
        .success = str_eq(status, "success"),
        .reason = str_dup(json_get_string(record, "reason") ?: ""),
    };
    JSON_FOR_EACH (name, json_get_array(record, "delivered"))
        strlist_add(&ret->delivered, json_as_string(name) ?: "");

    /* Its writer may have died between the rename and the sync. */
    r = directory_sync(state_directory, err);
    return r < 0 ? r : 1;
}

int verdict_save(const char *state_directory, const Verdict *verdict, Error *err) {
    auto_free char *path = path_join(state_directory, RECORD_NAME);
    auto_json json_object *record = json_new_object();

    json_set_u64(record, "format", FORMAT);
    json_set_string(record, "node", verdict->node);
    json_set_string(record, "machine", verdict->machine);
    json_set_bool(record, "unidentified", verdict->unidentified);
    json_set_string(record, "status", verdict_status(verdict));
    json_set_string(record, "reason", verdict->reason);
    json_set(record, "delivered", json_from_strlist(&verdict->delivered));
    return json_write_file(path, record, 0600, WRITE_DURABLE, err);
}

int verdict_check_room(const char *state_directory, const Node *node, Error *err) {
    auto_free char *path = path_join(state_directory, "." RECORD_NAME);
    auto_verdict Verdict earlier = { 0 };
    Error cause;

    if (verdict_load(state_directory, node, &earlier, &cause) != 0)
        return 0;

    int r = file_write(path, "\n", 1, 0600, WRITE_VOLATILE, &cause);
    (void) unlink(path);
    return r < 0 ? error_permanent(err, r, "cannot write to %s: %s; make it writable, and run muster up",
                                   state_directory, strerror(-r))
                 : 0;
}
