#include "engine/launch.h"

#include <grp.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>

#include "engine/ownership.h"
#include "io/json.h"

void launch_clear(Launch *launch) {
    strlist_clear(&launch->argv);
    strlist_clear(&launch->once);
    strlist_clear(&launch->environment);
    strlist_clear(&launch->own_trees);
    strlist_clear(&launch->own_paths);
}

static char *launch_path(const char *runtime_directory, const char *unit) {
    return str_printf("%s/%s.json", runtime_directory, unit);
}

int launch_save(const char *runtime_directory, const char *unit, const Launch *launch, Error *err) {
    auto_free char *path = launch_path(runtime_directory, unit);
    auto_json json_object *record = json_new_object();

    json_set_u64(record, "format", 1);
    json_set(record, "argv", json_from_strlist(&launch->argv));
    json_set(record, "once", json_from_strlist(&launch->once));
    json_set(record, "environment", json_from_strlist(&launch->environment));
    json_set_string(record, "user", launch->user);
    json_set(record, "own_trees", json_from_strlist(&launch->own_trees));
    json_set(record, "own_paths", json_from_strlist(&launch->own_paths));
    json_set_string(record, "familiar_names", launch->familiar_names);
    return json_write_file(path, record, 0600, WRITE_VOLATILE, err);
}

char *launch_program(const char *runtime_directory, const char *unit) {
    auto_free char *path = launch_path(runtime_directory, unit);
    auto_json json_object *record = NULL;

    (void) json_read_file(path, &record, &(Error){ 0 });
    return str_dup(json_as_string(json_first(json_get_array(record, "argv"))));
}

char *launch_quote_settings(const StrList *settings, const char *prefix) {
    Buffer text = { 0 };

    FOR_EACH (setting, settings) {
        buffer_add_text(&text, prefix);
        for (const char *p = *setting; *p; p++)
            buffer_printf(&text, "%s%c", strchr(LETTERS DIGITS "=/:.,-_[]", *p) ? "" : "\\", *p);
        buffer_add_text(&text, "\n");
    }
    return buffer_take(&text);
}

bool launch_has_argument(const char *runtime_directory, const char *unit, const char *argument) {
    auto_free char *path = launch_path(runtime_directory, unit);
    auto_json json_object *record = NULL;

    (void) json_read_file(path, &record, &(Error){ 0 });
    JSON_FOR_EACH (word, json_get_array(record, "argv"))
        if (str_eq(json_as_string(word), argument))
            return true;
    return false;
}

int launch_write_client_settings(const char *runtime_directory, const char *name, const StrList *settings,
                                 Error *err) {
    auto_free char *path = path_join(runtime_directory, name);
    auto_free char *text = launch_quote_settings(settings, "");

    return file_write(path, text, strlen(text), 0644, WRITE_VOLATILE, err);
}

static int become_user(json_object *record, const char *name, Error *err) {
    const struct passwd *user = getpwnam(name);
    int r = 0;

    if (!user)
        return error_permanent(err, -ESRCH, "there is no user %s; run systemd-sysusers in the image", name);

    const NewOwner to = { user->pw_uid, user->pw_gid, json_get_string(record, "familiar_names") };
    JSON_FOR_EACH (path, json_get_array(record, "own_trees"))
        r = r < 0 ? r : chown_tree(&to, json_as_string(path), err);
    JSON_FOR_EACH (path, json_get_array(record, "own_paths"))
        r = r < 0 ? r : chown_path(&to, json_as_string(path), err);
    if (r < 0)
        return r;

    /* Nomad's unit cannot forbid new privileges, since it also runs clients. */
    if (setgroups(0, NULL) < 0 || setgid(to.gid) < 0 || setuid(to.uid) < 0 ||
        prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) < 0)
        return error_errno(err, "cannot become user %s", name);
    return 0;
}

int launch_exec(const char *runtime_directory, const char *unit, Error *err) {
    auto_free char *path = launch_path(runtime_directory, unit);
    auto_json json_object *record = NULL;
    auto_strlist StrList argv = { 0 };
    auto_strlist StrList environment = { 0 };

    int r = json_read_file(path, &record, err);
    if (r < 0)
        return error_wrap(err, r, "%s is started by muster-cluster.service, not by hand", unit);

    JSON_FOR_EACH (word, json_get_array(record, "argv"))
        strlist_add(&argv, json_as_string(word) ?: "");
    if (argv.count == 0)
        return error_permanent(err, -EBADMSG, "%s names no program", path);
    (void) dprintf(STDERR_FILENO, LAUNCH_MARK "%s\n", argv.items[0]);
    JSON_FOR_EACH (word, json_get_array(record, "once"))
        strlist_add(&argv, json_as_string(word) ?: "");
    JSON_FOR_EACH (variable, json_get_array(record, "environment"))
        strlist_add(&environment, json_as_string(variable) ?: "");

    json_set(record, "once", json_new_array());
    r = json_write_file(path, record, 0600, WRITE_VOLATILE, err);
    if (r >= 0 && json_get_string(record, "user"))
        r = become_user(record, json_get_string(record, "user"), err);
    if (r < 0)
        return r;

    /* Inherited variables could reconfigure the engine, or send its peers' traffic to a proxy. */
    (void) signal(SIGPIPE, SIG_DFL);
    execve(argv.items[0], argv.items, environment.items ?: (char *[]){ NULL });
    return error_errno(err, "cannot run %s", argv.items[0]);
}
