/* Hetzner's metadata service. All that it gives is plain text. */
#pragma once

#include "base/buffer.h"
#include "config/config.h"
#include "node/node.h"

/* Whether this can be the id of a server, a volume or a network. False for NULL. */
bool hetzner_is_id(const char *text);

int hetzner_own_id(const Config *config, char **ret, Error *err);

/* As in CloudOps. */
int hetzner_identify(const Config *config, Node *node, Error *err);
int hetzner_user_data(const Config *config, Buffer *out, Error *err);
