/* What a type of signal must provide. */
#pragma once

#include "config/config.h"
#include "signal/verdict.h"

typedef struct SignalOps SignalOps;

/* One [Signal] section on its way out. Everything is lent but `state`. */
typedef struct Sender {
    const SignalOps *ops;
    const SignalConfig *signal;
    const Config *config;
    const Node *node;
    void *state; /* the type's own, kept from one try to the next */
} Sender;

/* What a verdict sets in motion, which decides the order of delivery. */
typedef enum {
    SIGNAL_INFORMS,
    SIGNAL_ADMITS, /* success puts the VM into service, and failure ends it */
    SIGNAL_COUNTS, /* success lets an update go on to the next VM */
} SignalWeight;

struct SignalOps {
    const char *type;                          /* as Type= spells it */
    const char *required_keys, *optional_keys; /* separated by spaces, or NULL; any other key is refused */
    SignalWeight weight;
    const char *platform;       /* the only Platform= that it works on, or NULL */
    const char *platform_title; /* the same, for messages */

    /* Offline checks beyond the keys' presence. send() may still get a section that fails them, to report
     * that mistake. May be NULL. */
    int (*check)(const SignalConfig *signal, const Config *config, Error *err);

    /* One try, which the caller repeats unless the error is permanent. The receiver may have had the verdict
     * before. 0 when nothing more needs sending. No error or log line may hold a URL's path or query. */
    int (*send)(Sender *sender, const Verdict *verdict, Error *err);

    /* Keeps the receiver waiting for the verdict, and says when to do so again. May be NULL. */
    int (*hold)(Sender *sender, Usec *ret_pause, Error *err);

    /* 1 when the receiver, having had a success, waits for a new answer. Polled for as long as the node runs,
     * so it must cost no API call while nothing changes. May be NULL. */
    int (*asks_again)(Sender *sender, Error *err);

    /* May be NULL. */
    void (*free_state)(void *state);
};
