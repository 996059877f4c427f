/* The stores, for registry.c. */
#pragma once

#include "store/ops.h"

extern const StoreOps store_file, store_s3;

/* Whether the text is a relative path of at most 512 bytes that every store spells the same way. */
bool store_key_is_valid(const char *key);

/* What every back end checks before it reads (`size` 0) or writes. */
int store_check_object(const char *key, size_t size, Error *err);
