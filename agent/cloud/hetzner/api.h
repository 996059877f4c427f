/* The Hetzner Cloud API, with the project's token from TokenFile=. Each call makes one try. */
#pragma once

#include "cloud/rest.h"
#include "config/config.h"

typedef struct Hetzner {
    const Config *config;
    Rest *rest;
    char *own_id;      /* after hetzner_begin(), as is the next */
    json_object *own;  /* this server's record */
    Usec paused_until; /* for the sake of the project's other clients */
} Hetzner;

/* Does no I/O. `config` outlives the result. */
Hetzner *hetzner_new(const Config *config);
void hetzner_free(Hetzner *api);

/* Comes before each series of calls, and reads this server's own record afresh. A token of another project
 * finds no server of this one, so it is only after this that "not found" means anything. */
int hetzner_begin(Hetzner *api, Error *err);

/* As rest_send_json(). `path` follows /v1/. With a body it is a POST. */
int hetzner_call(Hetzner *api, const char *action, const char *path, json_object *body, RestReply *reply,
                 Error *err);

/* Reads the "server" or "volume" with this id. `*ret` is NULL if the project has none. */
int hetzner_get(Hetzner *api, const char *kind, const char *id, json_object **ret, Error *err);

/* Whether KEY=VALUE is a label. Anything else could mean more in a label selector. */
bool hetzner_is_label(const char *pair);

/* Appends every "server" or "volume" that has the label to the array. */
int hetzner_list(Hetzner *api, const char *kind, const char *label, json_object *out, Error *err);

/* The id that a JSON number stands for, or "". Returned by value, like a DurationText. */
typedef struct HetznerId {
    char text[24];
} HetznerId;
HetznerId hetzner_id(json_object *number);
HetznerId hetzner_id_at(json_object *record, const char *key);
