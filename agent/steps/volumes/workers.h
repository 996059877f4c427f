/* The loop that the volumes and hotplug steps share. Each look at a volume is a child process, so that
 * volumes are prepared side by side and a disk that hangs holds up neither the others nor the deadline. */
#pragma once

#include "io/child.h"
#include "steps/step.h"
#include "volume/disk/monitor.h"
#include "volume/run.h"

typedef struct VolumeWorker {
    const VolumeConfig *volume;
    VolumeReport report;
    char setback[ERROR_TEXT_MAX]; /* why its last try to prepare the volume failed, or empty */
    Child child;
    int pipe;
    bool reported, due, rescan;
} VolumeWorker;

typedef struct VolumeWorkers {
    Step *step;
    bool is_gate;
    char *directory;
    Monitor *monitor;
    VolumeWorker *items;
    size_t count;
    Usec next_retry, next_rescan;
    Child scanner;
} VolumeWorkers;

int workers_start(VolumeWorkers *workers, Step *step, bool is_gate, Error *err);

/* Waits for news, at most until the step's deadline, and publishes the volumes as the step's facts. */
void workers_poll(VolumeWorkers *workers);

void workers_clear(VolumeWorkers *workers);
#define auto_workers CLEANUP(workers_clear)
