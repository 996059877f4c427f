#include "cli/output.h"

#include <ctype.h>
#include <stdio.h>
#include <sysexits.h>

#include "base/log.h"
#include "base/memory.h"

int print_failure(const Error *err, int status) {
    log_error("%s", err->text);
    return status;
}

int print_refusal(int status, const char *format, ...) {
    Error err;
    va_list args;

    va_start(args, format);
    str_vformat(err.text, sizeof(err.text), format, args);
    va_end(args);
    return print_failure(&err, status);
}

int print_config_failure(const Error *err) {
    auto_free char *text = str_visible(err->text);

    if (!err->permanent)
        return print_failure(err, EXIT_FAILURE);
    (void) fprintf(stderr, "%s\n", text);
    return EX_CONFIG;
}

void print_json(json_object *document) {
    (void) puts(json_pretty(document));
}

static void add_cell(StrList *cells, json_object *value) {
    const char *text = json_object_get_string(value);

    if (json_object_is_type(value, json_type_boolean))
        text = json_object_get_boolean(value) ? "yes" : "no";

    auto_free char *visible = str_visible(str_empty(text) ? "-" : text);
    strlist_add(cells, visible);
}

void print_table(json_object *rows, const char *keys) {
    auto_strlist StrList columns = { 0 };
    auto_strlist StrList cells = { 0 };

    strlist_split(&columns, keys, " ");
    strlist_split(&cells, keys, " ");
    if (columns.count == 0)
        return;
    FOR_EACH (head, &cells)
        for (char *p = *head; *p; p++)
            *p = (char) (*p == '_' ? ' ' : toupper((unsigned char) *p));
    JSON_FOR_EACH (row, rows)
        FOR_EACH (key, &columns)
            add_cell(&cells, json_object_object_get(row, *key));

    auto_free size_t *widths = xcalloc(columns.count, sizeof(size_t));
    for (size_t i = 0; i < cells.count; i++)
        widths[i % columns.count] = MAX(widths[i % columns.count], strlen(cells.items[i]));
    for (size_t i = 0; i < cells.count; i++)
        if ((i + 1) % columns.count == 0)
            printf("%s\n", cells.items[i]);
        else
            printf("%-*s  ", (int) widths[i % columns.count], cells.items[i]);
}
