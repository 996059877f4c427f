/* What the metadata service last said, kept so that a reboot does not depend on it. It is tied to the
 * hardware's identity, so a copy in an image is inert. */
#pragma once

#include "config/sources.h"
#include "node/node.h"
#include "node/paths.h"

/* `user_data` may be NULL. */
int metadata_cache_save(const Paths *paths, const Node *node, const Source *user_data, Error *err);

/* Fills in the node and appends the user data; false if nothing was kept for this machine and platform. */
bool metadata_cache_load(const Paths *paths, Node *node, Buffer *user_data);
