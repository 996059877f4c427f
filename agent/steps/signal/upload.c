#include "steps/signal/upload.h"

#include <stdio.h>
#include <time.h>

#include "base/backoff.h"
#include "io/child.h"
#include "io/http.h"
#include "io/process.h"
#include "store/store.h"

#define REPORT_TIME_MAX (15 * SECOND)
#define SENDING_TIME_MAX (10 * SECOND)

enum {
    UPLOAD_TRIES = 3
};

typedef struct Upload {
    const Step *step;
    const char *key, *file;
} Upload;

int upload_check_config(const Config *config, Error *err) {
    const char *url = config->node.report_to;

    if (url && !url_is_http(url) && store_check_url(url, err) < 0)
        return section_error(config->node.source, "ReportTo", err, "ReportTo=: %s; an http(s) URL also works",
                             err->text);
    return 0;
}

static int post_report(const char *url, const Buffer *report, Error *err) {
    auto_reply HttpReply reply = { 0 };
    auto_free char *origin = url_origin(url);
    const HttpRequest request = {
        .method = "POST",
        .url = url,
        .headers = STRLIST("Content-Type: text/plain; charset=utf-8"),
        .body = report->data,
        .body_size = report->size,
        .allow_proxy = true,
    };

    int r = http_send(NULL, &request, &reply, err);
    if (r >= 0 && reply.status / 100 != 2)
        return error_set(err, -EREMOTE, "%s answered HTTP %ld", origin, reply.status);
    return r;
}

/* A conflict is the echo of an earlier try: the name is this failure's alone. */
static int store_report(const Step *step, const char *key, const Buffer *report, Error *err) {
    auto_store Store *store = NULL;

    int r = store_open(step->config->node.report_to, step->config, &step->node, &store, err);
    return r < 0 ? r : store->ops->put(store, key, report->data, report->size, NULL, err);
}

static int send_file(void *argument, UNUSED uint64_t *ret_value, Error *err) {
    const Upload *upload = argument;
    const char *url = upload->step->config->node.report_to;
    Backoff backoff = { .first = 200 * MSEC, .longest = SECOND };
    auto_buffer Buffer report = { 0 };

    int r = file_read(upload->file, STORE_OBJECT_MAX, &report, err);
    for (int tries = 1; report.size > 0; tries++) {
        r = url_is_http(url) ? post_report(url, &report, err)
                             : store_report(upload->step, upload->key, &report, err);
        if (r >= 0 || err->permanent || tries == UPLOAD_TRIES)
            break;
        (void) backoff_sleep(&backoff, FOREVER);
    }
    return r;
}

static int write_report(const Upload *upload, Error *err) {
    const Paths *paths = &upload->step->paths;
    auto_strlist StrList environment = { 0 };

    strlist_addf(&environment, "RUNTIME_DIRECTORY=%s", paths->runtime);
    strlist_addf(&environment, "STATE_DIRECTORY=%s", paths->state);
    const Command command = {
        .argv = (const char *const[]){ "/proc/self/exe", "report", upload->file, NULL },
        .environment = &environment,
        .timeout = REPORT_TIME_MAX,
    };
    return process_check(&command, err);
}

char *upload_report(const Step *step, const char *node_id) {
    const char *url = step->config->node.report_to;
    auto_free char *file = path_join(step->paths.runtime, "report.txt");
    auto_free char *key = str_printf("%s-%s.txt", node_id, date_text(time(NULL), DATE_COMPACT).text);
    auto_free char *destination = url_is_http(url) ? url_origin(url) : path_join(url, key);
    Upload upload = { step, key, file };
    Child child;
    Error err;

    if (write_report(&upload, &err) < 0)
        return str_printf("could not make a report: %s", err.text);
    if (child_start(&child, send_file, &upload, SENDING_TIME_MAX, &err) < 0 ||
        child_finish(&child, NULL, NULL, &err) < 0)
        return str_printf("could not send the report, which is in %s: %s", file, err.text);
    return str_printf("sent a report to %s", destination);
}
