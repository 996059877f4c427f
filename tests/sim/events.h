/* Simulated time: a queue of events, and the agent's processes as coroutines that run between them. */
#pragma once

#include "world.h"

typedef void EventHandler(void *subject, uint64_t detail);

void events_clear(void);
void event_after(Usec delay, EventHandler *handler, void *subject, uint64_t detail);

/* Handles the next event, unless it comes after `limit`. */
bool events_step(Usec limit);

void process_start(Machine *machine, ProcessKind kind, void (*main)(void), Usec delay);

/* Wherever it stands, with no unwinding. Not from within a process. */
void process_kill(Process *process);

/* Ends its sleep early. */
void process_wake(Process *process);

/* For the running process: lets everything else happen for this long. */
void process_sleep(Usec duration);
