#include "engine/nomad/tasks.h"

#include <signal.h>

#include "base/clock.h"
#include "base/files.h"
#include "engine/nomad/model.h"

#define TERM_PATIENCE (5 * SECOND) /* Nomad's default kill_timeout */
#define KILL_PATIENCE (5 * SECOND)

/* Where in /proc a process shows its allocation's id, and the text on either side. */
static const struct {
    const char *file, *before, *after;
} traces[] = {
    { "cgroup", "/", "." },                 /* exec, raw_exec, java and qemu */
    { "mountinfo", "/", "/alloc /alloc " }, /* a container */
    { "environ", "NOMAD_ALLOC_ID=", "" },   /* under a client that is not root, and so has no cgroups */
};

static bool is_task(const char *pid, const StrList *allocations) {
    for (size_t i = 0; i < ELEMENTS(traces); i++) {
        auto_free char *path = str_printf("/proc/%s/%s", pid, traces[i].file);
        auto_buffer Buffer text = { 0 };

        (void) file_read(path, 4 * MIB, &text, &(Error){ 0 });
        FOR_EACH (id, allocations) {
            auto_free char *trace = str_printf("%s%s%s", traces[i].before, *id, traces[i].after);
            if (memmem(buffer_text(&text), text.size, trace, strlen(trace)))
                return true;
        }
    }
    return false;
}

/* Gives the number of processes that it found. The signal 0 only counts them. */
static int signal_tasks(const StrList *allocations, int signal, Error *err) {
    auto_strlist StrList names = { 0 };
    uint64_t pid = 0;
    int found = 0;

    int r = directory_list("/proc", &names, err);
    FOR_EACH (name, &names)
        if (str_to_u64(*name, &pid) && is_task(*name, allocations))
            found += kill((pid_t) pid, signal) == 0;
    return r < 0 ? r : found;
}

int nomad_end_tasks(const char *data_directory, Error *err) {
    auto_free char *directory = path_join(data_directory, "alloc");
    auto_strlist StrList names = { 0 };
    auto_strlist StrList allocations = { 0 };

    int r = directory_list(directory, &names, err);
    FOR_EACH (name, &names)
        if (strlen(*name) == NOMAD_ID_LENGTH && str_only(*name, DIGITS "abcdef-"))
            strlist_add(&allocations, *name);
    if (allocations.count == 0)
        return r == -ENOENT ? 0 : r;

    Usec kill_at = clock_now() + TERM_PATIENCE;
    r = signal_tasks(&allocations, SIGTERM, err);
    while (r > 0 && clock_now() < kill_at + KILL_PATIENCE) {
        clock_sleep(200 * MSEC);
        r = signal_tasks(&allocations, clock_now() < kill_at ? 0 : SIGKILL, err);
    }
    return r > 0 ? error_set(err, -EAGAIN, "%d processes of Nomad's old tasks have not ended yet", r) : r;
}
