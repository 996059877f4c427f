/* Telling the outside world how the boot went. */
#pragma once

#include "config/config.h"

/* Rejects an unknown Type= and keys that do not fit it, offline. */
int signal_check_config(const Config *config, Error *err);
