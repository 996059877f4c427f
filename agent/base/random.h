/* Randomness from the kernel. */
#pragma once

#include "base/macro.h"

uint64_t random_u64(void);

/* 128 random bits as 32 hex digits. The caller frees it. */
char *random_token(void);
