/* The secret values of a configuration, for finding them again in other text. */
#pragma once

#include "config/config.h"

/* Appends each secret value, and those parts of it that a message might quote alone. */
void config_secrets(const Config *config, StrList *out);
