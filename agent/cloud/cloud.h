/* Choosing the platform. */
#pragma once

#include "cloud/ops.h"

/* In the order of detection. Ends with NULL. */
extern const CloudOps *const platforms[];

/* Checks Platform= and the keys of every platform, offline. */
int cloud_check_config(const Config *config, Error *err);

/* The platform that Platform= names, or for auto the one that DMI shows; otherwise "none". Never NULL. */
const CloudOps *cloud_select(const Config *config);

/* Appends the credentials of every platform that a report must not show. */
void cloud_add_secrets(StrList *out);

/* Whether any platform can attach what this Device= names. */
bool cloud_can_attach(const char *device);
