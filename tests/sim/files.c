/* The seams of the file system: /run, the root disk and the data volume of the running process's machine. */
#include "files.h"

#include "backups.h"
#include "base/erase.h"
#include "base/memory.h"
#include "events.h"
#include "faults.h"
#include "machine.h"
#include "promises.h"
#include "raft.h"

int __wrap_access(const char *path, int mode);

static Files *files_at(Machine *machine, const char *path) {
    return str_after(path, DATA_DIRECTORY)      ? &machine->disk->files
           : str_after(path, RUNTIME_DIRECTORY) ? &machine->run
                                                : &machine->root;
}

File *file_find(Machine *machine, const char *path) {
    const Files *files = files_at(machine, path);

    FOR_EACH (file, files)
        if (str_eq(file->path, path))
            return file;
    return NULL;
}

static File *find(const char *path) {
    return file_find(this_machine(), path);
}

const File *file_of(Machine *machine, const char *path) {
    const File *file = file_find(machine, path);

    if (!file)
        violation("P2", "the engine of %s runs without %s", machine->id, path);
    return file;
}

const char *file_text(Machine *machine, const char *path) {
    const File *file = file_find(machine, path);

    return file ? file->text : NULL;
}

void file_put_text(Machine *machine, const char *path, const char *text) {
    Files *files = files_at(machine, path);

    (void) file_delete(machine, path);
    *APPEND(files) = (File){ str_dup(path), .text = str_dup(text) };
}

void file_touch(Machine *machine, const char *path) {
    Files *files = files_at(machine, path);

    if (!file_find(machine, path))
        *APPEND(files) = (File){ str_dup(path), .text = str_dup("") };
}

void file_put(Machine *machine, const char *path, json_object *record) {
    Files *files = files_at(machine, path);

    (void) file_delete(machine, path);
    *APPEND(files) = (File){ str_dup(path), record };
}

void file_put_unsynced(Machine *machine, const char *path, const char *text) {
    (void) file_delete(machine, path);
    *APPEND(&machine->disk->files) = (File){ str_dup(path), .text = str_dup(text), .unsynced = true };
}

void files_sync(Machine *machine, const char *directory) {
    FOR_EACH (file, &machine->disk->files)
        file->unsynced &= !path_within(file->path, directory);
}

void files_cut_power(Machine *machine) {
    FOR_EACH (file, &machine->disk->files) {
        if (file->unsynced && one_in(2))
            file->text[0] = '\0';
        file->unsynced = false;
    }
    machine->run.count = 0;
}

/* A directory exists while a file lies in it. */
static const File *find_within(const char *path) {
    const Files *files = files_at(this_machine(), path);

    FOR_EACH (file, files)
        if (path_within(file->path, path))
            return file;
    return NULL;
}

void files_erase(Machine *machine, const char *directory) {
    Files *files = files_at(machine, directory);

    for (size_t i = files->count; i > 0; i--)
        if (path_within(files->items[i - 1].path, directory))
            files->items[i - 1] = files->items[--files->count];
}

bool file_delete(Machine *machine, const char *path) {
    Files *files = files_at(machine, path);
    File *file = file_find(machine, path);

    if (file)
        *file = files->items[--files->count];
    return file;
}

static int missing(Error *err) {
    static const char text[] = "no such file";

    memcpy(err->text, text, sizeof(text));
    err->permanent = false;
    return -ENOENT;
}

/* As inotify would. A process wakes itself too, but that is only worth the time at the true pace. */
static void announce_change(void) {
    for (ProcessKind kind = 0; kind < PROCESS_KINDS; kind++) {
        Process *process = &this_machine()->processes[kind];
        if (process->awaits_records)
            process_wake(process);
        else if (process != world.current || world.sloth == 1)
            process->records_changed = true;
        process->awaits_records = false;
    }
}

static int store(const char *path, json_object *record, char *text, WriteKind kind) {
    if (kind == WRITE_DURABLE)
        fault_point();

    Files *files = files_at(this_machine(), path);
    File *file = find(path) ?: APPEND(files);
    json_object_put(file->record);
    free(file->text);
    *file = (File){ file->path ?: str_dup(path), json_object_get(record), text };
    if (files == &this_machine()->run)
        announce_change();
    if (kind == WRITE_DURABLE)
        fault_point();
    return 0;
}

SEAM int file_write(const char *path, const void *bytes, size_t size, UNUSED mode_t mode, WriteKind kind,
                    UNUSED Error *err) {
    return store(path, NULL, str_ndup(bytes, size), kind);
}

SEAM int json_write_file(const char *path, json_object *value, UNUSED mode_t mode, WriteKind kind,
                         UNUSED Error *err) {
    return store(path, value, NULL, kind);
}

SEAM int file_read(const char *path, UNUSED size_t limit, Buffer *out, Error *err) {
    const File *file = find(path);

    if (!file)
        return missing(err);
    buffer_add_text(out, file->text ?: json_text(file->record));
    return 0;
}

SEAM int json_read_file(const char *path, json_object **ret, Error *err) {
    const File *file = find(path);

    if (!file)
        return missing(err);
    if (file->text)
        return json_parse(file->text, strlen(file->text), ret, err);
    *ret = json_object_get(file->record);
    return 0;
}

SEAM int file_remove(const char *path, UNUSED Error *err) {
    (void) file_delete(this_machine(), path);
    return 0;
}

SEAM int file_move(const char *from, const char *to, UNUSED Error *err) {
    const Files *files = files_at(this_machine(), from);
    void (*may_strike)(void) = strstr(from, "/restore/") ? fault_point_in_restore : fault_point;

    may_strike();
    FOR_EACH (file, files)
        if (path_within(file->path, from)) {
            auto_free char *old = file->path;
            file->path = str_printf("%s%s", to, str_after(old, from));
        }
    if (strstr(to, "/set-aside/")) {
        backups_note_set_aside(this_machine(), to);
        data_give_up(this_machine());
    }
    may_strike();
    return 0;
}

SEAM int erase_tree(const char *path, UNUSED Error *err) {
    for (const File *file; (file = find_within(path));) {
        (void) file_delete(this_machine(), file->path);
        if (strstr(path, "/restore"))
            fault_point();
    }
    return 0;
}

SEAM int path_exists(const char *path, UNUSED Error *err) {
    return find_within(path) || str_ends_with(path, ".sock");
}

int __wrap_access(const char *path, UNUSED int mode) {
    errno = ENOENT;
    return find_within(path) ? 0 : -1;
}

SEAM int directory_make(UNUSED const char *path, UNUSED mode_t mode, UNUSED Error *err) {
    return 0;
}

/* Only muster's own directories, since the engines' data is the models' business. */
SEAM int directory_list(const char *path, StrList *names, Error *err) {
    if (!path_within(path, DATA_DIRECTORY "/muster") || !find_within(path))
        return missing(err);
    FOR_EACH (file, &this_machine()->disk->files) {
        const char *rest = path_within(file->path, path) ? file->path + strlen(path) + 1 : NULL;
        auto_free char *name = rest ? str_ndup(rest, strcspn(rest, "/")) : NULL;
        if (name && !strlist_has(names, name))
            strlist_add(names, name);
    }
    strlist_sort(names);
    return 0;
}

SEAM int directory_sync(UNUSED const char *path, UNUSED Error *err) {
    return 0;
}

SEAM int file_system_sync(UNUSED const char *path, UNUSED Error *err) {
    return 0;
}

static StepRecord *record_of(const char *step) {
    StepRecord *records = this_machine()->records;

    return str_eq(step, "cluster")  ? &records[PROCESS_CLUSTER]
           : str_eq(step, "signal") ? &records[PROCESS_SIGNAL]
                                    : NULL;
}

static void copy_record(StepRecord *to, const StepRecord *from) {
    json_object *facts = json_object_get(from->facts);

    json_object_put(to->facts);
    *to = *from;
    to->facts = facts;
}

/* The steps that are not simulated have succeeded. */
SEAM void record_read(UNUSED const char *runtime_directory, const char *step, StepRecord *record) {
    static const StepRecord done = { .state = STEP_DONE };

    copy_record(record, record_of(step) ?: &done);
}

SEAM int record_write(UNUSED const char *runtime_directory, const char *step, const StepRecord *record,
                      UNUSED Error *err) {
    copy_record(record_of(step), record);
    if (world.current->kind == PROCESS_CLUSTER)
        promises_check_report(this_machine(), record);
    announce_change();
    return 0;
}

SEAM int records_watch(UNUSED const char *runtime_directory) {
    return -1;
}

/* A slow machine may oversleep, and fewer idle turns leave time for more schedules. */
static Usec oversleep(Usec timeout) {
    const Machine *machine = this_machine();

    /* All that the signal step's poll can notice, beside a record, is the deadline. */
    if (world.current->kind == PROCESS_SIGNAL)
        return timeout == SECOND ? MAX(clock_left(SECOND + machine_config(machine)->node.timeout), timeout)
                                 : timeout;
    return MIN(timeout * world.sloth, 2 * timeout + 2 * SECOND);
}

SEAM void records_wait(UNUSED int watch, Usec timeout) {
    Process *process = world.current;

    if (process->kind == PROCESS_CLUSTER)
        promises_check_rest(this_machine());
    process->awaits_records = !process->records_changed;
    process_sleep(process->records_changed ? MSEC : MAX(oversleep(timeout), MSEC));
    process->awaits_records = process->records_changed = false;
    process->turn_began = world.now;
}
