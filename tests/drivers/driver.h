/* A driver reads one JSON request a line, and answers each with one line. */
#pragma once

#include <stdio.h>

#include "io/json.h"

typedef void (*Answer)(void *context, json_object *request, json_object *reply);

static inline int driver_serve(Answer answer, void *context) {
    auto_free char *line = NULL;
    size_t capacity = 0;

    for (ssize_t size; (size = getline(&line, &capacity, stdin)) > 0;) {
        auto_json json_object *request = NULL;
        auto_json json_object *reply = json_new_object();
        Error err;

        if (json_parse(line, (size_t) size, &request, &err) < 0)
            return EXIT_FAILURE;
        answer(context, request, reply);
        if (puts(json_text(reply)) < 0 || fflush(stdout) != 0)
            return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
