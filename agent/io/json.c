#include "io/json.h"

#include <inttypes.h>
#include <limits.h>

#include "base/memory.h"

DEFINE_CLEANUP(json_tokener *, json_tokener_free)

/* json-c takes up to 200 bytes for a value and some 800 for "{}", so a few MiB of those would fill a small
 * machine. */
enum {
    BYTES_PER_VALUE = 200,
    VALUES_PER_CONTAINER = 5,
    DEPTH_MAX = 32
};

static const char *after_space(const char *at) {
    return at + strspn(at, " \t\r\n");
}

/* Just beyond the string that starts at `at`, or `end`. */
static const char *after_string(const char *at, const char *end) {
    for (at++; at < end && *at != '"'; at++)
        at += *at == '\\' && at + 1 < end;
    return at + (at < end);
}

/* Gives the weight of what json-c would build, but for the length of the strings. */
static int survey(const char *text, size_t size, size_t *ret_weight, Error *err) {
    size_t containers = 0, values = 1;

    if (size == 0 || size >= INT_MAX || memchr(text, '\0', size))
        return error_set(err, -EBADMSG, "not JSON: %s", size == 0 ? "empty" : "binary data");

    for (const char *at = text, *end = text + size; at < end;) {
        /* json-c takes them around a key, where they would hide the rest of the text from this count. */
        if (*at == '\'')
            return error_set(err, -EBADMSG, "not JSON: single quotes");

        bool opens = *at == '{' || *at == '[';
        containers += opens;
        values += *at == ',' || (opens && !strchr("]}", *after_space(at + 1)));
        at = *at == '"' ? after_string(at, end) : at + 1;
    }
    if (containers > 10000 + size / 16)
        return error_set(err, -EBADMSG, "not JSON: too many objects and arrays for its size");
    *ret_weight = values + containers * (VALUES_PER_CONTAINER - 1);
    return 0;
}

/* The parser needs a NUL after the text to tell a whole document from a cut one. */
static int parse_terminated(const char *text, size_t size, int depth, json_object **ret, Error *err) {
    size_t weight = 0;

    int r = survey(text, size, &weight, err);
    if (r < 0)
        return r;
    if (weight > JSON_WEIGHT_MAX)
        return error_set(err, -EBADMSG, "JSON beyond the limit of %d values", JSON_WEIGHT_MAX);

    CLEANUP(json_tokener_freep) json_tokener *tokener = must(json_tokener_new_ex(depth));
    json_tokener_set_flags(tokener, JSON_TOKENER_STRICT | JSON_TOKENER_VALIDATE_UTF8);
    auto_json json_object *value = json_tokener_parse_ex(tokener, text, (int) size + 1);

    enum json_tokener_error outcome = json_tokener_get_error(tokener);
    if (outcome != json_tokener_success)
        return error_set(err, -EBADMSG, "not JSON: %s", json_tokener_error_desc(outcome));

    /* json-c can report success when an allocation fails, with the part that it was working on. */
    if (json_tokener_get_parse_end(tokener) < size)
        return error_set(err, -ENOMEM, "out of memory for %zu KiB of JSON", size / KIB);
    *ret = TAKE(value);
    return 0;
}

int json_parse(const char *text, size_t size, json_object **ret, Error *err) {
    auto_buffer Buffer copy = { 0 };

    buffer_add(&copy, text, size);
    return json_parse_buffer(&copy, ret, err);
}

int json_parse_buffer(const Buffer *text, json_object **ret, Error *err) {
    return parse_terminated(buffer_text(text), text->size, DEPTH_MAX, ret, err);
}

/* The comma or bracket that ends an array's item, or `end`. */
static const char *end_of_item(const char *at, const char *end) {
    for (size_t depth = 0; at < end; at = *at == '"' ? after_string(at, end) : at + 1) {
        bool closes = *at == '}' || *at == ']';
        if (depth == 0 && (closes || *at == ','))
            break;
        depth += *at == '{' || *at == '[';
        depth -= closes;
    }
    return at;
}

/* In place, since one item can be most of the text. */
static int parse_item(Buffer *text, const char *first, const char *end, json_object **ret, Error *err) {
    char *mark = text->data + (end - text->data), saved = *mark;

    *mark = '\0';
    int r = parse_terminated(first, (size_t) (end - first), DEPTH_MAX - 1, ret, err);
    *mark = saved;
    return r;
}

int json_parse_items(Buffer *text, JsonVisit visit, void *context, Error *err) {
    const char *start = buffer_text(text), *end = start + text->size, *at = after_space(start);
    size_t weight = 0;

    if (*at != '[' || *after_space(at + 1) == ']') {
        auto_json json_object *no_items = NULL;
        return json_parse_buffer(text, &no_items, err);
    }

    int r = survey(start, text->size, &weight, err);
    if (r < 0)
        return r;
    if (weight > JSON_LIST_WEIGHT_MAX)
        return error_set(err, -EBADMSG, "a list beyond the limit of %d values", JSON_LIST_WEIGHT_MAX);

    for (size_t count = 0; count == 0 || *at == ','; count++) {
        auto_json json_object *item = NULL;
        const char *first = at + 1;

        if (count == JSON_ITEMS_MAX)
            return error_set(err, -EBADMSG, "a list beyond the limit of %d entries", JSON_ITEMS_MAX);
        at = end_of_item(first, end);
        r = parse_item(text, first, at, &item, err);
        if (r >= 0)
            r = visit(item, context, err);
        if (r < 0)
            return r;
    }
    if (*at != ']' || after_space(at + 1) != end)
        return error_set(err, -EBADMSG, "not JSON: the array does not end where the text does");
    return 0;
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than what was parsed */
size_t json_weight(json_object *value) {
    size_t weight = VALUES_PER_CONTAINER;

    if (json_object_is_type(value, json_type_array)) {
        JSON_FOR_EACH (item, value)
            weight += json_weight(item);
    } else if (json_object_is_type(value, json_type_object)) {
        json_object_object_foreach (value, key, member)
            weight += strlen(key) / BYTES_PER_VALUE + json_weight(member);
    } else
        weight = 1 + (size_t) json_object_get_string_len(value) / BYTES_PER_VALUE;
    return weight;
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
        return error_permanent(err, -EBADMSG, "%s has no format number, so muster did not write it", name);
    if (format > newest)
        return error_permanent(err, -EPROTONOSUPPORT,
                               "%s has format %" PRIu64 ", and this muster reads up to %" PRIu64
                               "; upgrade muster",
                               name, format, newest);
    return 0;
}
