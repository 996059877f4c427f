/* Choosing the platform. */
#pragma once

#include "cloud/ops.h"

/* Rejects an unknown Platform=, offline. */
int cloud_check_config(const Config *config, Error *err);

/* The platform that Platform= names, or for auto the one that DMI shows; otherwise "none". Never NULL. */
const CloudOps *cloud_select(const Config *config);

/* Whether any platform can attach what this Device= names. */
bool cloud_can_attach(const char *device);
