/* Stopping muster's own units. Whatever requires them, an engine included, keeps running. */
#pragma once

#include "io/systemd.h"

/* Each returns once the units have stopped. */
int units_stop_alone(Systemd *systemd, const char *unit, Error *err);
int units_stop_steps(Systemd *systemd, Error *err);
