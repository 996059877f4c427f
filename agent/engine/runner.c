#include "engine/runner.h"

#include "engine/damage.h"

int runner_check_config(const Section *section, const char *data_directory, const char *binary, Error *err) {
    if (str_eq(data_directory, "/"))
        return section_error(section, "DataDirectory", err, "DataDirectory= must be a directory of its own");
    if (binary[0] != '/' && strchr(binary, '/'))
        return section_error(section, "Binary", err, "Binary= is a program's name or its absolute path");
    return 0;
}

/* Each must be proof that stored bytes are wrong: a full disk or a missing permission is no damage. */
static const char *const signs_of_damage[] = {
    /* bbolt, the database of both etcd and Nomad */
    "invalid database",
    "checksum error",
    "file size too small",
    "freepages: failed to get all reachable pages",
    "invalid freelist page",
    "invalid page type",
    "Page expected to be",
    "signal SIGBUS", /* the mapped file has been cut short, or cannot be read */
    /* etcd's log and snapshots */
    "crc mismatch",
    "wal: file not found",
    "wal: max entry size limit exceeded",
    "wal: slice bounds out of range",
    "proto: Record: ",
    "proto: illegal wireType",
    "snap: snapshot file doesn't exist",
    "Was the raft log corrupted, truncated, or lost?",
    /* Nomad's */
    "failed to load any existing snapshots",
    "log not found",
    NULL,
};

static const char *const signs_of_mistake[] = {
    "address already in use",
    /* etcd */
    "flag provided but not defined",
    "invalid value ",
    "invalid boolean value ",
    "failed to verify flags",
    "invalid downgrade",
    /* Nomad */
    "Error loading configuration",
    NULL,
};

static bool shows(const char *text, const char *const *signs) {
    while (*signs && !strstr(text, *signs))
        signs++;
    return *signs;
}

Ending runner_judge_ending(const char *last_words, const char *last_line) {
    if (shows(last_words, signs_of_mistake) || shows(last_line, signs_of_mistake))
        return ENDING_MISTAKE;
    return shows(last_words, signs_of_damage) ? ENDING_DAMAGE : ENDING_UNEXPLAINED;
}

/* The journal also holds the earlier runs, which may have had other data. */
static void read_last_run(const Runner *runner, StrList *lines) {
    auto_strlist StrList all = { 0 };

    runner->host->ops->output(runner->host, runner->unit, &all);
    FOR_EACH (line, &all)
        if (str_after(*line, LAUNCH_MARK))
            strlist_clear(lines);
        else
            strlist_add(lines, *line);
}

int runner_may_launch(Runner *runner, Error *err) {
    Host *host = runner->host;
    auto_strlist StrList lines = { 0 };

    if (!runner->launched)
        return 0;

    read_last_run(runner, &lines);
    auto_free char *words = lines.count > 0 ? runner->last_words(&lines) : NULL;
    runner->ending = words ? runner_judge_ending(words, lines.items[lines.count - 1]) : ENDING_UNEXPLAINED;

    Ending lasting = runner->ending == runner->ending_before ? runner->ending : ENDING_UNEXPLAINED;
    error_write(&runner->last_stop, lasting == ENDING_MISTAKE, "%s stopped: %.400s", runner->name,
                words ?: "it printed nothing");
    if (lasting == ENDING_DAMAGE && runner->data->member_id[0] &&
        !damage_is_noted(host, runner->data->member_id)) {
        int r = damage_note(host, runner->data->member_id, runner->last_stop.text, err);
        if (r < 0)
            return r;
    } else if (host->clock.now(&host->clock) >= runner->next_launch &&
               (lasting != ENDING_MISTAKE || runner->has_failed))
        return 0;
    runner->has_failed = lasting == ENDING_MISTAKE;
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
    runner->ending_before = runner->launched ? runner->ending : ENDING_UNEXPLAINED;
    runner->launched = true;
    runner->next_launch = host->clock.now(&host->clock) + backoff_next(&runner->relaunch);
    return 0;
}

void runner_note_answer(Runner *runner) {
    if (runner->last_stop.text[0])
        damage_forget(runner->host);
    runner->last_stop = (Error){ 0 };
    runner->ending_before = ENDING_UNEXPLAINED;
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
