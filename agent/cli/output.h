/* What the commands print. */
#pragma once

#include "io/json.h"

/* One line on standard error. Returns `status`. */
int print_failure(const Error *err, int status);

/* The same, for a refusal of the command's own. */
PRINTF_LIKE(2) int print_refusal(int status, const char *format, ...);

/* A configuration's fault, bare, so that it starts with file:line:. Returns the exit status. */
int print_config_failure(const Error *err);

void print_json(json_object *document);

/* Aligned columns from an array of objects. `keys` is separated by spaces; in capitals they are the heads. */
void print_table(json_object *rows, const char *keys);
