/* Calls to Google's APIs, as the VM's service account. */
#pragma once

#include "cloud/gce/metadata.h"
#include "cloud/rest.h"
#include "config/config.h"
#include "node/node.h"

typedef struct Google {
    char *metadata; /* Metadata= of [Endpoints], or NULL */
    bool on_gce;
    Rest *rest;
} Google;

/* Does no I/O. */
Google *google_new(const Config *config, const Node *node);
void google_free(Google *google);

typedef struct GoogleListing {
    RestRequest request;                                        /* its URL has a query already */
    int (*visit)(json_object *page, void *context, Error *err); /* a positive result ends the listing */
    void *context;
} GoogleListing;

/* Follows nextPageToken, for up to 100 pages of 4 MiB. A failed page is a failed listing. */
int google_list(Google *google, const GoogleListing *listing, Error *err);
