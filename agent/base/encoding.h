/* Bytes as text, and back. Every `char *` returned belongs to the caller. */
#pragma once

#include "base/files.h"

/* Lower case. */
char *hex_encode(const void *bytes, size_t size);
char *sha256_hex(const void *bytes, size_t size);
int sha256_hex_of_file(FileRange range, char **ret, Error *err);

/* Writes %XX for every byte but letters, digits, "-._~" and those in `keep`. */
char *percent_encode(const char *text, const char *keep);

char *base64_encode(const void *bytes, size_t size);

/* Skips white space. False, with nothing appended, when the text is not whole, padded base64. */
bool base64_decode(const char *text, size_t size, Buffer *out);
