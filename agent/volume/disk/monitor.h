/* Reasons to look at the volumes again: block device events, and changes to the mount table. */
#pragma once

#include <poll.h>

#include "base/strings.h"

enum {
    MONITOR_FDS = 3
};

typedef struct Monitor Monitor;

/* Open it before looking, so that nothing is missed. A source that cannot be opened stays silent. */
Monitor *monitor_new(void);
void monitor_free(Monitor *monitor);

void monitor_fill(const Monitor *monitor, struct pollfd fds[MONITOR_FDS]);

typedef struct MonitorNews {
    bool mounts, lost_events;
    StrList nodes; /* of the devices that had events; the caller's to clear */
} MonitorNews;

/* After poll(): discards the events, and says what they were about. */
MonitorNews monitor_drain(Monitor *monitor, const struct pollfd fds[MONITOR_FDS]);
