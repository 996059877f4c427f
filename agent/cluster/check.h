/* What can be seen to be wrong with [Cluster] without asking anyone. */
#pragma once

#include "config/config.h"

int cluster_check_config(const Config *config, Error *err);
