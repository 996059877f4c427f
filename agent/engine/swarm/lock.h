/* A manager's key file under autolock. Its private key, and the keys of its log in its headers, are then
 * encrypted with the unlock key. dockerd cannot force a new cluster from such a file, even once unlocked. */
#pragma once

#include "base/files.h"

bool swarm_key_is_locked(const char *text);

/* Appends the file as it would be without autolock. False, with nothing appended, for a wrong unlock key. */
bool swarm_key_unlock(const char *text, const char *unlock_key, Buffer *out);
