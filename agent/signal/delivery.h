/* Getting one verdict to every [Signal] section. They take turns, and wait for each other only as
 * their weights demand: a success counts once the VM is admitted, and a failure ends the VM last. */
#pragma once

#include "base/backoff.h"
#include "signal/ops.h"

typedef struct Recipient {
    Sender sender;
    char *label;
    Backoff backoff;
    Usec due, first_try;
    Error error; /* of the last try; empty before the first */
} Recipient;

typedef struct Delivery {
    Recipient *items;
    size_t count;
} Delivery;

/* One recipient for each section that can be sent at all. `config` and `node` outlive the result. */
Delivery delivery_open(const Config *config, const Node *node);
void delivery_clear(Delivery *delivery);
#define auto_delivery CLEANUP(delivery_clear)

/* Keeps a failure from each recipient until its FailureDelay= after `failed_at`. Returns when the last is
 * due. */
Usec delivery_hold_failure(Delivery *delivery, Usec failed_at);

/* Tries those that are due, and saves the verdict after each that takes it. Returns when the next try is due,
 * or FOREVER when there is none to make. With `state_directory` NULL, nothing is saved. */
Usec delivery_try(Delivery *delivery, Verdict *verdict, const char *state_directory);

/* Whether any recipient may ask for a new answer after a success. */
bool delivery_may_repeat(const Delivery *delivery);

/* The number of recipients that wait for a new answer; each of the others is added to `satisfied`. */
int delivery_poll(Delivery *delivery, StrList *satisfied, Error *err);

/* "label: error; label: error" for those still without the verdict, or NULL. The caller frees it. */
char *delivery_problems(const Delivery *delivery, const Verdict *verdict);

/* The labels, separated by commas. The caller frees it. */
char *delivery_labels(const Delivery *delivery);
