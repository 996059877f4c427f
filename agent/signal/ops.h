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

struct SignalOps {
    const char *type;                          /* as Type= spells it */
    const char *required_keys, *optional_keys; /* separated by spaces; any other key is refused */

    /* Offline checks beyond the keys' presence. send() may still get a section that fails them, to report
     * that mistake. May be NULL. */
    int (*check)(const SignalConfig *signal, const Config *config, Error *err);

    /* One try, which the caller repeats unless the error is permanent. The receiver may have had the verdict
     * before. 0 when nothing more needs sending. No error or log line may hold a URL's path or query. */
    int (*send)(Sender *sender, const Verdict *verdict, Error *err);

    /* May be NULL. */
    void (*free_state)(void *state);
};
