/* Units that systemd is given over D-Bus, and that need no reload. */
#pragma once

#include "io/systemd.h"

#define SYSTEMD_MANAGER                                                                                      \
    "org.freedesktop.systemd1", "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager"

typedef struct Transient {
    int (*append_properties)(sd_bus_message *call, const void *context); /* each as "(sv)" */
    const void *context;
    const StrList *before;
    bool stops_them; /* a stop of this unit stops those too */
} Transient;

/* Queues its start. -EEXIST if the name is taken, else -EAGAIN. */
int transient_start(Systemd *systemd, const char *unit, const Transient *transient, Error *err);
