/* Listings that come in pages, of any cloud or store. */
#pragma once

#include "base/error.h"

/* Reads the page that `*token` names, or the first if that is NULL, and replaces `*token` with that of the
 * next page, or with NULL or "". Returns the number of entries on the page. */
typedef int (*PageReader)(void *context, char **token, Error *err);

/* Reads to the end of the listing, or until it has seen `enough` entries if that is not 0. More than 200
 * pages or 100,000 entries are an error that names `action`. After any error, what was read is no whole list.
 */
int pages_read(const char *action, size_t enough, PageReader reader, void *context, Error *err);
