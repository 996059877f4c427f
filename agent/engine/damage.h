/* Damage that only the engine can find, by failing to start. The finding lasts until the agent
 * is restarted or the engine answers, and makes a sealed member's data count as incomplete. */
#pragma once

#include "node/host.h"

#define DAMAGE_FILE "damaged-data.json"

/* `words` are the engine's own. */
int damage_note(const Host *host, const char *member_id, const char *words, Error *err);

bool damage_is_noted(const Host *host, const char *member_id);
void damage_forget(const Host *host);
