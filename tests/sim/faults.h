/* What goes wrong, and when. */
#pragma once

#include "world.h"

typedef enum {
    /* These strike a machine, at a random time or just before or after one of its actions. */
    FAULT_AGENT_CRASH,
    FAULT_ENGINE_CRASH,
    FAULT_POWER_CUT,
    FAULT_LOST_DISK,
    FAULT_NEW_ADDRESS,
    FAULT_AGENT_PAUSE,
    FAULT_VM_PAUSE,
    FAULT_PARTITION,
    FAULT_STORE_OUTAGE,
    FAULT_CLOUD_OUTAGE,
    FAULT_CLOCK_STEP,
    FAULT_CLONED_VOLUME,
    FAULT_MOVED_VOLUME,
    FAULT_TERMINATION,
    FAULT_NOTICE,
    FAULT_DELETED_ROSTER,
    FAULT_ROLLED_BACK_ROSTER,
    FAULT_DELETED_SECRETS,
    FAULT_DELETED_STORE,
    FAULT_NEW_IDS,
    FAULT_LOST_LOG,
    FAULT_RESTORE,
    MACHINE_FAULTS,

    FAULT_LOST_REQUEST = MACHINE_FAULTS,
    FAULT_LATE_REQUEST,
    FAULT_REPEATED_REQUEST,
    FAULT_LOST_REPLY,
    FAULT_LATE_REPLY,
    FAULT_STALE_LISTING,
    FAULT_KINDS
} Fault;

const char *fault_name(Fault fault);

/* Chooses which kinds this schedule has, and how many. Each that happens is counted in `tally`. */
void faults_begin(Usec duration, uint64_t tally[FAULT_KINDS]);

/* No new one begins, and those under way end within a minute. */
void faults_end(void);

/* For the running process: a place between two actions, where it may be struck. */
void fault_point(void);

/* The same, between the stages of a restore, which are too rare to wait for chance. */
void fault_point_in_restore(void);

/* Just before it stops its engine on the strength of a look, where a pause does the most harm. */
void fault_hold_up(void);

/* The rarer a kind of message is, the more often it is struck. */
typedef enum {
    MESSAGE_LOOK,
    MESSAGE_CHANGE,
    MESSAGE_REMOVAL
} Message;

/* Whether the message now on its way suffers this. */
bool fault_hits_message(Fault fault, Message message);

/* Sets how stale the cloud's word about a new VM will be. */
void faults_choose_listing(Machine *machine);

/* The cloud may replace a VM that has signalled failure. */
void faults_answer_failure(Machine *machine);
