/* The process of an engine that only muster starts: finding it, pacing its restarts, and quoting its end. */
#pragma once

#include "base/backoff.h"
#include "config/config.h"
#include "engine/launch.h"
#include "node/host.h"

typedef struct Runner {
    Host *host;
    const char *name, *unit;

    /* What best says why it ended, given its last output, which has at least one line. */
    char *(*last_words)(const StrList *lines);

    bool launched;
    Error last_stop; /* why it last ended, until it next answers */
    Backoff relaunch;
    Usec next_launch;
} Runner;

/* Offline: the keys DataDirectory= and Binary= of an engine's section. */
int runner_check_config(const Section *section, const char *data_directory, const char *binary, Error *err);

/* For an engine that is not running: -EAGAIN, with its last words, while it is too soon to try again. */
int runner_may_launch(Runner *runner, Error *err);

int runner_launch(Runner *runner, const Launch *launch, Error *err);

/* The engine has answered, so its next end is a new trouble. */
void runner_note_answer(Runner *runner);

int runner_stop(Runner *runner, Error *err);

/* Stops it, makes the directory `destination`, and moves the directory `data` into that. */
int runner_set_aside(Runner *runner, const char *data, const char *destination, Error *err);
