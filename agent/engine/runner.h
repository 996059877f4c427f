/* The process of an engine that only muster starts: finding it, pacing its restarts, and quoting its end. */
#pragma once

#include "base/backoff.h"
#include "config/config.h"
#include "engine/launch.h"
#include "engine/ops.h"

/* What an engine's last words say about its end. */
typedef enum {
    ENDING_UNEXPLAINED,
    ENDING_MISTAKE, /* in its settings or on this machine, which someone must mend */
    ENDING_DAMAGE,  /* in its data */
} Ending;

typedef struct Runner {
    Host *host;
    const char *name, *unit;

    /* What best says why it ended, given its last output, which has at least one line. */
    char *(*last_words)(const StrList *lines);

    const EngineData *data; /* as last observed */

    bool launched;
    Ending ending, ending_before; /* of its last two runs, unless it has answered since */
    bool has_failed;              /* a lasting mistake has been reported */
    Error last_stop;              /* why it last ended, until it next answers */
    Backoff relaunch;
    Usec next_launch;
} Runner;

/* Offline: the keys DataDirectory= and Binary= of an engine's section. */
int runner_check_config(const Section *section, const char *data_directory, const char *binary, Error *err);

/* `last_line` is the last of all that it printed. */
Ending runner_judge_ending(const char *last_words, const char *last_line);

/* For an engine that is not running: -EAGAIN, with its last words, while it is too soon to try again. After
 * two runs in a row that ended alike, a mistake is a permanent error, and damage is noted. */
int runner_may_launch(Runner *runner, Error *err);

int runner_launch(Runner *runner, const Launch *launch, Error *err);

/* The engine has answered, so its next end is a new trouble. */
void runner_note_answer(Runner *runner);

int runner_stop(Runner *runner, Error *err);

/* Stops it, makes the directory `destination`, and moves the directory `data` into that. */
int runner_set_aside(Runner *runner, const char *data, const char *destination, Error *err);
