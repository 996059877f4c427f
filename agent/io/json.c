#include "io/json.h"

#include <inttypes.h>
#include <limits.h>

#include "base/memory.h"

DEFINE_CLEANUP(json_tokener *, json_tokener_free)

/* json-c takes some 800 bytes for "{}", so 1 MiB of those would fill a small machine. */
static bool is_too_dense(const char *text, size_t size) {
    size_t containers = 0;
    bool quoted = false;

    for (size_t i = 0; i < size; i++) {
        quoted ^= text[i] == '"';
        containers += !quoted && (text[i] == '{' || text[i] == '[');
        i += text[i] == '\\';
    }
    return containers > 10000 + size / 16;
}

int json_parse(const char *text, size_t size, json_object **ret, Error *err) {
    CLEANUP(json_tokener_freep) json_tokener *tokener = must(json_tokener_new());

    if (size == 0 || size >= INT_MAX || memchr(text, '\0', size))
        return error_set(err, -EBADMSG, "not JSON: %s", size == 0 ? "empty" : "binary data");
    if (is_too_dense(text, size))
        return error_set(err, -EBADMSG, "not JSON: too many objects and arrays for its size");

    /* The parser needs the final NUL to tell a whole document from a cut one. */
    auto_free char *terminated = str_ndup(text, size);
    json_tokener_set_flags(tokener, JSON_TOKENER_STRICT | JSON_TOKENER_VALIDATE_UTF8);
    auto_json json_object *value = json_tokener_parse_ex(tokener, terminated, (int) size + 1);

    enum json_tokener_error outcome = json_tokener_get_error(tokener);
    if (outcome != json_tokener_success)
        return error_set(err, -EBADMSG, "not JSON: %s", json_tokener_error_desc(outcome));
    *ret = TAKE(value);
    return 0;
}

int json_parse_buffer(const Buffer *text, json_object **ret, Error *err) {
    return json_parse(buffer_text(text), text->size, ret, err);
}

int json_read_file(const char *path, json_object **ret, Error *err) {
    auto_buffer Buffer text = { 0 };

    int r = file_read(path, MIB, &text, err);
    if (r < 0)
        return r;
    r = json_parse_buffer(&text, ret, err);
    return r < 0 ? error_wrap(err, r, "%s", path) : 0;
}

int json_write_file(const char *path, json_object *value, mode_t mode, WriteKind kind, Error *err) {
    auto_free char *text = str_printf("%s\n", json_pretty(value));

    return file_write(path, text, strlen(text), mode, kind, err);
}

const char *json_text(json_object *value) {
    return json_object_to_json_string_ext(value, JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE);
}

const char *json_pretty(json_object *value) {
    return json_object_to_json_string_ext(value, JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED |
                                                     JSON_C_TO_STRING_NOSLASHESCAPE);
}

static json_object *get_typed(json_object *object, const char *key, json_type type) {
    json_object *value = NULL;

    return json_object_object_get_ex(object, key, &value) && json_object_is_type(value, type) ? value : NULL;
}

json_object *json_get_object(json_object *object, const char *key) {
    return get_typed(object, key, json_type_object);
}

json_object *json_get_array(json_object *object, const char *key) {
    return get_typed(object, key, json_type_array);
}

const char *json_get_string(json_object *object, const char *key) {
    return json_as_string(get_typed(object, key, json_type_string));
}

uint64_t json_get_u64(json_object *object, const char *key) {
    return json_object_get_uint64(get_typed(object, key, json_type_int));
}

bool json_get_bool(json_object *object, const char *key) {
    return json_object_get_boolean(get_typed(object, key, json_type_boolean));
}

const char *json_as_string(json_object *value) {
    return json_object_is_type(value, json_type_string) ? json_object_get_string(value) : NULL;
}

size_t json_count(json_object *array) {
    return json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
}

json_object *json_first(json_object *array) {
    return json_count(array) > 0 ? json_object_array_get_idx(array, 0) : NULL;
}

json_object *json_new_object(void) {
    return must(json_object_new_object());
}

json_object *json_new_array(void) {
    return must(json_object_new_array());
}

json_object *json_copy(json_object *value) {
    json_object *copy = NULL;

    if (!value)
        return NULL;
    return must(json_object_deep_copy(value, &copy, NULL) < 0 ? NULL : copy);
}

json_object *json_from_strlist(const StrList *list) {
    json_object *array = json_new_array();

    FOR_EACH (item, list)
        json_append_string(array, *item);
    return array;
}

json_object *json_set(json_object *object, const char *key, json_object *value) {
    (void) must(json_object_object_add(object, key, value) < 0 ? NULL : object);
    return value;
}

json_object *json_append(json_object *array, json_object *value) {
    (void) must(json_object_array_add(array, value) < 0 ? NULL : array);
    return value;
}

void json_set_string(json_object *object, const char *key, const char *text) {
    json_set(object, key, text ? must(json_object_new_string(text)) : NULL);
}

void json_set_u64(json_object *object, const char *key, uint64_t number) {
    json_set(object, key, must(json_object_new_uint64(number)));
}

void json_set_bool(json_object *object, const char *key, bool flag) {
    json_set(object, key, must(json_object_new_boolean(flag)));
}

void json_append_string(json_object *array, const char *text) {
    json_append(array, must(json_object_new_string(text)));
}

int json_check_format(json_object *document, uint64_t newest, const char *name, Error *err) {
    uint64_t format = json_get_u64(document, "format");

    if (format == 0)
        return error_fatal(err, -EBADMSG, "%s has no format number, so muster did not write it", name);
    if (format > newest)
        return error_fatal(err, -EPROTONOSUPPORT,
                           "%s has format %" PRIu64 ", and this muster reads up to %" PRIu64
                           "; upgrade muster",
                           name, format, newest);
    return 0;
}
