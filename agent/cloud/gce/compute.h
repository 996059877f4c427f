/* The Compute Engine API, within this VM's project. */
#pragma once

#include "cloud/gce/client.h"

typedef struct Compute {
    Google *google;
    const char *base;
    GcePlace place; /* once compute_locate() has succeeded */
} Compute;

/* Does no I/O. `config` outlives the result. */
Compute compute_make(const Config *config, const Node *node);
void compute_clear(Compute *compute);

/* Comes before any of the calls below. */
int compute_locate(Compute *compute, Error *err);

/* `path` is below the project, and may have a query. */
char *compute_url(const Compute *compute, const char *path);

/* A GET, or with a body a POST. As rest_send_json(). */
int compute_call(Compute *compute, const char *action, const char *path, json_object *body, RestReply *reply,
                 Error *err);

/* The named fields of this VM's own record. */
int compute_get_self(Compute *compute, const char *fields, RestReply *reply, Error *err);

typedef struct ComputeSearch {
    const char *action;
    const char *kind; /* "instances", "disks" or "operations" */
    const char *filter, *fields;
    const char *must_reach; /* a zone or a region whose silence fails the search; or NULL */
} ComputeSearch;

/* Appends what it finds in any zone or region to the array `found`. */
int compute_search(Compute *compute, const ComputeSearch *search, json_object *found, Error *err);

/* The filter for "KEY=VALUE". A permanent error if that cannot be a label. */
int compute_label_filter(const char *pair, char **ret, Error *err);

/* What follows the last slash; "" for NULL. */
const char *compute_last_name(const char *url);

/* Whether the zone or region that `url` ends in is `area`, or lies in it. */
bool compute_is_within(const char *url, const char *area);
