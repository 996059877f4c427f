/* Asking the roster's other voters, one after another, until one gives an answer. */
#pragma once

#include "engine/ops.h"

/* Whether the entry is another node's, and has got as far as a member id. */
static inline bool contact_is_usable(const Engine *engine, const Voter *voter) {
    return voter->member_id[0] && !endpoint_equal(&voter->endpoint, &engine->self);
}

/* Negative to go on to the next voter. */
typedef int (*ContactQuestion)(void *context, const Voter *voter, Error *err);

/* Begins with the voter at `*position`, and leaves that at the one which answered. If none does, gives
 * -EAGAIN with every cause. `roster` may be NULL. */
int contacts_ask(const Engine *engine, const Roster *roster, size_t *position, ContactQuestion ask,
                 void *context, Error *err);
