/* The consensus that all the engines are built on, reduced to its outcome: one true membership, which
 * changes only through a leader that reaches a majority. There is no log, and there are no terms. */
#pragma once

#include "network.h"

/* A cluster of one, running on this machine. Ids that are NULL are made up. */
Seat *group_found(Machine *machine, const char *cluster_id, const char *member_id);

/* The same, but only on the disk. */
Seat *group_store(Machine *machine, const char *cluster_id, const char *member_id);

/* Without a vote. */
Seat *group_add(Group *group, Address address, const char *member_id);

/* `cause` is the request that asked for it, or NULL when the engine acts by itself. */
void seat_set_vote(Seat *seat, bool votes, const Call *cause);
void seat_remove(Seat *seat, const Call *cause);

/* Works out the leader, and who is in touch with it. */
void group_update(Group *group);

/* True if it has got a new leader. */
bool group_elect(Group *group);

/* Makes it the leader, if it can be. */
bool group_hand_over(Seat *successor);

/* Whether some voter reaches a majority. */
bool group_has_quorum(const Group *group);

/* Whether the voters other than `seat` keep a majority that has been in touch for `at_least`. */
bool group_can_spare(const Seat *seat, Usec at_least);

/* NULL for a removed one too. */
Seat *group_find(const Group *group, const char *id);

/* When it was last in touch: now if it is, and 0 if it never was. */
Usec seat_last_touch(const Seat *seat);

/* Writes the seat to the machine's disk. */
void daemon_store(Machine *machine, Seat *seat);

/* Runs the member that is on the machine's disk. */
void daemon_load(Machine *machine);

/* The process goes on, without its member. */
void daemon_unload(Machine *machine);

void daemon_start(Machine *machine);
void daemon_stop(Machine *machine, const char *why);

/* Takes the engine's data off the disk, at the agent's wish. */
void data_give_up(Machine *machine);

/* As the agent reads it off the disk. */
void data_identify(const Data *data, EngineData *ret);
