#include "engine/runner.h"

int runner_check_config(const Section *section, const char *data_directory, const char *binary, Error *err) {
    if (str_eq(data_directory, "/"))
        return section_error(section, "DataDirectory", err, "DataDirectory= must be a directory of its own");
    if (binary[0] != '/' && strchr(binary, '/'))
        return section_error(section, "Binary", err, "Binary= is a program's name or its absolute path");
    return 0;
}

int runner_may_launch(Runner *runner, Error *err) {
    Host *host = runner->host;
    auto_strlist StrList lines = { 0 };

    if (!runner->launched)
        return 0;

    host->ops->output(host, runner->unit, &lines);
    auto_free char *words = lines.count > 0 ? runner->last_words(&lines) : NULL;
    error_write(&runner->last_stop, false, "%s stopped: %.400s", runner->name, words ?: "it printed nothing");
    if (host->clock.now(&host->clock) >= runner->next_launch)
        return 0;
    *err = runner->last_stop;
    return -EAGAIN;
}

int runner_launch(Runner *runner, const Launch *launch, Error *err) {
    Host *host = runner->host;

    int r = launch_save(host->runtime_directory, runner->unit, launch, err);
    if (r >= 0)
        r = host->ops->start(host, runner->unit, err);
    if (r < 0)
        return r;

    if (!runner->launched)
        runner->relaunch = (Backoff){ .first = SECOND, .longest = 15 * SECOND };
    runner->launched = true;
    runner->next_launch = host->clock.now(&host->clock) + backoff_next(&runner->relaunch);
    return 0;
}

void runner_note_answer(Runner *runner) {
    runner->last_stop = (Error){ 0 };
    backoff_reset(&runner->relaunch);
}

int runner_stop(Runner *runner, Error *err) {
    runner->launched = false;
    runner->last_stop = (Error){ 0 };
    return runner->host->ops->stop(runner->host, runner->unit, err);
}

int runner_set_aside(Runner *runner, const char *data, const char *destination, Error *err) {
    auto_free char *target = path_join(destination, strrchr(data, '/') + 1);

    int r = runner_stop(runner, err);
    if (r >= 0)
        r = directory_make(destination, 0700, err);
    return r < 0 ? r : file_move(data, target, err);
}
