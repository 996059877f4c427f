/* Calls to Google's APIs, as the VM's service account. */
#pragma once

#include "cloud/gce/metadata.h"
#include "cloud/rest.h"
#include "config/config.h"
#include "node/node.h"

typedef struct Google {
    const char *metadata; /* Metadata= of [Endpoints], or NULL */
    bool on_gce;
    Rest *rest;
} Google;

/* Does no I/O. `config` outlives the result. */
Google *google_new(const Config *config, const Node *node);
void google_free(Google *google);

typedef struct GoogleListing {
    Google *google;
    RestRequest request;                                        /* its URL has a query already */
    int (*visit)(json_object *page, void *context, Error *err); /* returns the number of entries */
    void *context;
    size_t enough;
} GoogleListing;

/* As pages_read(), in pages of up to 4 MiB. */
int google_list(GoogleListing listing, Error *err);
