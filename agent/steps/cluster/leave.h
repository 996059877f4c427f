/* Why a node should leave its cluster: an operator's order, its own failed boot, or the cloud's notice. */
#pragma once

#include "base/backoff.h"
#include "cluster/cluster.h"
#include "steps/step.h"

/* `muster leave` is kept in the state directory, so that a reboot does not undo it. */
int leave_order(const Paths *paths, const char *node_id, Error *err);
bool leave_is_ordered(const Paths *paths, const char *node_id);

/* Lifts an order to leave and a withdrawal alike. */
int leave_cancel(const Paths *paths, Error *err);
int leave_forget_withdrawal(const Paths *paths, Error *err);

/* Whether this node stays out because its boot has failed. */
bool leave_is_withdrawal(const Paths *paths);

/* For the signal step. The cloud will terminate a node that signals failure, so a voter that is new in this
 * boot first backs out of the cluster, and stays out. Waits a short while for that. */
void leave_before_failure(Step *step, int watch);

/* The cloud's notice and how it has been answered. The loop and its watchdog share it. Start it zeroed. */
typedef struct Departure {
    _Atomic Usec noticed_at; /* 0 without a notice */
    _Atomic Usec next_poll, next_hold, next_release;
    _Atomic bool released;
    _Atomic bool troubled; /* the last request failed, and that has been logged */
} Departure;

/* Asks the metadata service, if that is due. */
void departure_poll_notice(Departure *departure, Fleet *fleet);

/* Ends the loop's pause when the next poll is due, if that is sooner or only a little later. */
Usec departure_fit_pause(const Departure *departure, const Fleet *fleet, Usec pause);

/* The reason to leave now, or NULL. */
const char *departure_reason(Departure *departure, const Step *step, Fleet *fleet, bool is_new);

/* Under a notice: holds the termination until the node may go, or Timeout= has passed. */
void departure_answer_cloud(Departure *departure, const Step *step, Fleet *fleet, bool may_go);
