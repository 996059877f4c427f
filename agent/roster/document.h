/* The JSON objects that muster keeps in a store. */
#pragma once

#include "io/json.h"
#include "store/ops.h"

/* STORE_FOUND, STORE_ABSENT or negative. A reply that does not parse may have been cut short on its way, so
 * it is read again. Only the same bytes twice give -EBADMSG, which is permanent, and still comes with the
 * version, so that a caller who holds the truth can replace the object. */
int document_read(Store *store, const char *key, json_object **ret, char **ret_version, Error *err);
