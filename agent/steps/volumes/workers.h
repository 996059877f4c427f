/* The loop that the volumes and hotplug steps share. Each look at a volume is a child process, so that
 * volumes are prepared side by side and a disk that hangs holds up neither the others nor the deadline. */
#pragma once

#include "steps/step.h"
#include "volume/disk/monitor.h"
#include "volume/run.h"

typedef struct Tender {
    const VolumeConfig *volume;
    VolumeReport report;
    pid_t child; /* 0 when idle */
    int pipe;
    bool reported, due, rescan;
} Tender;

typedef struct Crew {
    Step *step;
    bool is_gate;
    char *directory;
    Monitor *monitor;
    Tender *items;
    size_t count;
    Usec next_retry, next_rescan;
    pid_t scanner;
} Crew;

int crew_start(Crew *crew, Step *step, bool is_gate, Error *err);

/* Waits for news, at most until the step's deadline, and publishes the volumes as the step's facts. */
void crew_turn(Crew *crew);

void crew_clear(Crew *crew);
#define auto_crew CLEANUP(crew_clear)
