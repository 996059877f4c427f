/* The CRC with Castagnoli's polynomial. The caller inverts it before and after, where its format does. */
#pragma once

#include "base/macro.h"

uint32_t crc32c(uint32_t crc, const uint8_t *bytes, size_t size);
