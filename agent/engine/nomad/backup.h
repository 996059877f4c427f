/* Snapshots and restores of Nomad's servers.
 *
 * A restore is made offline, as in Nomad's guide to an outage: the state lies in Raft's directory, and
 * peers.json names the one server. So no empty cluster ever runs, and a snapshot that cannot be used changes
 * nothing. */
#pragma once

#include "engine/backups.h"

extern const BackupOps nomad_backups;
