#include "cloud/aws/in_service.h"

#include "io/json.h"
#include "node/paths.h"

/* A little longer than from one look to the next. */
#define NOTE_HOLDS (7 * SECOND)

/* In a directory of its own, since a write to the runtime directory wakes every step. */
static char *note_path(void) {
    auto_paths Paths paths = paths_find_active();

    return path_join(paths.runtime, "aws/in-service.json");
}

/* A note that cannot be written costs only requests. */
void in_service_note(bool in_service) {
    auto_free char *path = note_path();
    auto_free char *directory = path_parent(path);
    auto_json json_object *note = json_new_object();

    json_set_u64(note, "since", in_service ? in_service_since() ?: clock_now() : 0);
    json_set_u64(note, "seen", clock_now());
    (void) mkdir(directory, 0755);
    (void) json_write_file(path, note, 0644, WRITE_VOLATILE, &(Error){ 0 });
}

Usec in_service_since(void) {
    auto_free char *path = note_path();
    auto_json json_object *note = NULL;

    (void) json_read_file(path, &note, &(Error){ 0 });
    return clock_left(json_get_u64(note, "seen") + NOTE_HOLDS) > 0 ? json_get_u64(note, "since") : 0;
}
