#include "io/json_path.h"

#include "base/memory.h"

void json_set_at(json_object *top, const char *path, json_object *value) {
    auto_strlist StrList keys = { 0 };

    strlist_split(&keys, path, " ");
    for (size_t i = 0; i + 1 < keys.count; i++)
        top = json_get_object(top, keys.items[i]) ?: json_set(top, keys.items[i], json_new_object());
    json_set(top, keys.items[keys.count - 1], value);
}

json_object *json_get_at(json_object *top, const char *path) {
    auto_strlist StrList keys = { 0 };

    strlist_split(&keys, path, " ");
    FOR_EACH (key, &keys)
        if (!json_object_object_get_ex(top, *key, &top))
            return NULL;
    return top;
}

void json_set_text_at(json_object *top, const char *path, const char *text) {
    json_set_at(top, path, text ? must(json_object_new_string(text)) : NULL);
}

const char *json_get_text_at(json_object *top, const char *path) {
    return json_as_string(json_get_at(top, path));
}
