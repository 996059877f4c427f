/* Members of nested objects, by a path with spaces between its keys, which may hold dots and slashes. */
#pragma once

#include "io/json.h"

/* These make the objects on the way. The first takes `value` over. NULL is stored as null. */
void json_set_at(json_object *top, const char *path, json_object *value);
void json_set_text_at(json_object *top, const char *path, const char *text);

/* These lend, and give NULL for what is missing or null. */
json_object *json_get_at(json_object *top, const char *path);
const char *json_get_text_at(json_object *top, const char *path);
