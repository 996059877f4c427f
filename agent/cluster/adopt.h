/* Taking over a running member that muster did not make. The engine is only asked, never told anything. */
#pragma once

#include "cluster/state.h"

typedef enum {
    ADOPTION_DONE,
    ADOPTION_OF_RUNNING_MEMBER,
    ADOPTION_OF_STAMPED_DATA, /* see claim_data.h */
} Adoption;

/* Which the data here calls for, or negative. Changes nothing. */
int adopt_look(Cluster *cluster, Error *err);

/* After adopt_look(): checks the running member against the configuration, enters it in the roster, which the
 * first voter creates, and stamps its data. Safe to repeat; -EAGAIN if another node's write came between. */
int adopt_running_member(Cluster *cluster, Error *err);
