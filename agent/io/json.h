/* json-c with strict parsing, and getters that check types and take NULL, so that they chain. */
#pragma once

#include <json-c/json.h>

#include "base/files.h"

DEFINE_CLEANUP(json_object *, json_object_put)
#define auto_json CLEANUP(json_object_putp)

/* A weight stands for memory. It counts values, and an object or array as five. */
enum {
    JSON_WEIGHT_MAX = 1000000,       /* of what is held at once */
    JSON_LIST_WEIGHT_MAX = 10000000, /* of what is read item by item */
    JSON_ITEMS_MAX = 100000          /* of a list, over all its pages */
};

/* Nesting is limited to 32 levels, and the weight too; the caller limits the size. */
int json_parse(const char *text, size_t size, json_object **ret, Error *err);
int json_parse_buffer(const Buffer *text, json_object **ret, Error *err);

/* Holds one item of an array at a time; anything else counts as empty. Stops at the first negative result.
 * Items may have been visited before a fault in the text shows. */
typedef int (*JsonVisit)(json_object *item, void *context, Error *err);
int json_parse_items(Buffer *text, JsonVisit visit, void *context, Error *err);

/* For a caller that keeps parts of many documents. A long string counts as several values. */
size_t json_weight(json_object *value);

/* At most 1 MiB. -ENOENT when the file is not there. */
int json_read_file(const char *path, json_object **ret, Error *err);
int json_write_file(const char *path, json_object *value, mode_t mode, WriteKind kind, Error *err);

/* Lent until `value` changes or goes. */
const char *json_text(json_object *value);
const char *json_pretty(json_object *value);

/* Each lends, and gives NULL, 0 or false when the key is missing or of another type. */
json_object *json_get_object(json_object *object, const char *key);
json_object *json_get_array(json_object *object, const char *key);
const char *json_get_string(json_object *object, const char *key);
uint64_t json_get_u64(json_object *object, const char *key);
bool json_get_bool(json_object *object, const char *key);
const char *json_as_string(json_object *value);
size_t json_count(json_object *array);
json_object *json_first(json_object *array);

/* Walks an array; anything else counts as empty. */
#define JSON_FOR_EACH(item, array)                                                                           \
    for (struct {                                                                                            \
             json_object *all;                                                                               \
             size_t next;                                                                                    \
             bool fresh;                                                                                     \
         } item##_walk = { array, 0, true };                                                                 \
         item##_walk.fresh; item##_walk.fresh = false)                                                       \
        for (json_object * (item);                                                                           \
             item##_walk.next < json_count(item##_walk.all) &&                                               \
             ((item) = json_object_array_get_idx(item##_walk.all, item##_walk.next++), true);)

json_object *json_new_object(void);
json_object *json_new_array(void);
json_object *json_copy(json_object *value);
json_object *json_from_strlist(const StrList *list);

/* These take `value` over, and lend it back. */
json_object *json_set(json_object *object, const char *key, json_object *value);
json_object *json_append(json_object *array, json_object *value);

/* NULL is stored as null. */
void json_set_string(json_object *object, const char *key, const char *text);
void json_set_u64(json_object *object, const char *key, uint64_t number);
void json_set_bool(json_object *object, const char *key, bool flag);
void json_append_string(json_object *array, const char *text);

/* Refuses, permanently, a document whose "format" is missing or newer than `newest`. */
int json_check_format(json_object *document, uint64_t newest, const char *name, Error *err);
