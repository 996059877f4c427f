/* Where AWS services are. Every URL returned belongs to the caller. */
#pragma once

#include "base/macro.h"

/* False for NULL, and for anything that could not be one label of a host name. */
bool aws_region_is_valid(const char *region);

/* `base` is the service's key in [Endpoints], or NULL. */
char *aws_service_url(const char *base, const char *service, const char *region);
char *aws_object_url(const char *base, const char *region, const char *bucket, const char *key);
