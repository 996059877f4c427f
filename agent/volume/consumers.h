/* The units that use a volume: they wait for it, stop when it goes, and come back with it. */
#pragma once

#include "config/config.h"
#include "io/systemd.h"

/* The units that a stop of the volume's mount must stop: Before=, and the gate if the volume is required. */
void consumers_of(const VolumeConfig *volume, StrList *units);

/* Makes the drop-ins for Before= match the configuration, and reloads systemd if they did not. */
int consumers_install(Systemd *systemd, const Config *config, Error *err);

/* Stops the Before= units that have started without the volume, and notes them in the file `ledger`. */
int consumers_hold_back(Systemd *systemd, const VolumeConfig *volume, const char *ledger, Error *err);

/* Notes all that depend on the volume and were running until it went, and stops them and its mount units.
 * `spare_gate` is for the gate's own process. */
int consumers_stop(Systemd *systemd, const VolumeConfig *volume, const char *ledger, bool spare_gate,
                   Error *err);

/* Starts the units in the ledger, and removes it. */
int consumers_resume(Systemd *systemd, const char *ledger, Error *err);

/* Starts the enabled Before= units, which were skipped while the volume was away. */
void consumers_start_enabled(Systemd *systemd, const VolumeConfig *volume);
