/* The EC2 instance metadata service, version 2. Always asked directly, never through a proxy. */
#pragma once

#include "base/buffer.h"
#include "config/config.h"
#include "node/node.h"

/* Start with `{ config }`. */
typedef struct Imds {
    const Config *config;
    char *token; /* kept between calls, and renewed when it is refused */
} Imds;

void imds_clear(Imds *imds);
#define auto_imds CLEANUP(imds_clear)

/* Appends the item, a path under /latest/. Any status but 200 is a failure that may pass; 404 is -ENOENT.
 * `twice` is as for metadata_send(). */
int imds_get(Imds *imds, const char *item, bool twice, Buffer *out, Error *err);

/* For items that an instance need not have: 1 and appended, 0 proven absent, or negative. */
int imds_get_optional(Imds *imds, const char *item, Buffer *out, Error *err);

/* Sets the node's `id`, `platform_address`, `region` and `account`. */
int imds_identify(Imds *imds, Node *node, Error *err);
