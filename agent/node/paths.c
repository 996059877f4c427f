#include "node/paths.h"

#include "base/files.h"

/* systemd may list several directories; the first is ours. */
static char *from_environment(const char *variable) {
    const char *value = getenv(variable);

    if (str_empty(value))
        return NULL;

    auto_free char *path = str_ndup(value, strcspn(value, ":"));
    auto_free char *here = path[0] == '/' ? NULL : get_current_dir_name();
    return here ? path_join(here, path) : TAKE(path);
}

static char *own_state(void) {
    auto_free char *base = from_environment("XDG_STATE_HOME");

    return base ? path_join(base, "muster") : path_join(getenv("HOME") ?: "/", ".local/state/muster");
}

Paths paths_find(bool own) {
    Paths paths = { from_environment("RUNTIME_DIRECTORY"), from_environment("STATE_DIRECTORY") };
    auto_free char *user_runtime = from_environment("XDG_RUNTIME_DIR");

    own = own && geteuid() != 0;
    if (!paths.state)
        paths.state = own ? own_state() : str_dup("/var/lib/muster");
    if (!paths.runtime && !own)
        paths.runtime = str_dup("/run/muster");
    if (!paths.runtime)
        paths.runtime = user_runtime ? path_join(user_runtime, "muster") : path_join(paths.state, "run");
    return paths;
}

Paths paths_find_active(void) {
    Paths own = paths_find(true);

    if (access(own.runtime, F_OK) == 0)
        return own;
    paths_clear(&own);
    return paths_find(false);
}

int paths_make(const Paths *paths, Error *err) {
    int r = directory_make(paths->state, 0700, err);

    return r < 0 ? r : directory_make(paths->runtime, 0755, err);
}

void paths_clear(Paths *paths) {
    free(paths->runtime);
    free(paths->state);
    *paths = (Paths){ 0 };
}
