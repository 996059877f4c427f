/* Finding muster's part of a VM's user data. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#define USERDATA_SIZE_MAX MIB

/* 1, with our INI text appended to `out`; 0 when the data is empty or somebody else's; negative and permanent
 * when it cannot be decoded, which is never the same as absent. The error starts with "user data: ". */
int userdata_extract(const char *data, size_t size, Buffer *out, Error *err);
