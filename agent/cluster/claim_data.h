/* An operator's word that a member's data, stamped under another node id or disk id, is this node's. */
#pragma once

#include "cluster/state.h"

/* For DATA_MOVED and DATA_COPIED. Refuses data whose member runs elsewhere. */
int claim_data_check(Cluster *cluster, Error *err);

/* Checks again, moves the member's entry to this node, and stamps the data. -EAGAIN if another node's write
 * came between. */
int claim_data(Cluster *cluster, Error *err);
