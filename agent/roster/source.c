#include "roster/source.h"

#include "roster/document.h"

const char *audience_name(SecretsAudience audience) {
    return audience == SECRETS_OF_VOTERS ? "voters" : "workers";
}

static int read_stored(RosterSource *source, Roster **ret, Error *err) {
    return roster_read(source->store, ret, err);
}

static int swap_stored(RosterSource *source, const Roster *roster, Error *err) {
    return roster_write(source->store, roster, err);
}

static char *secrets_key(const char *generation, SecretsAudience audience) {
    return str_printf("secrets/%s/%s.json", audience_name(audience), generation);
}

static int read_secrets(RosterSource *source, const char *generation, SecretsAudience audience,
                        json_object **ret, char **ret_version, Error *err) {
    auto_free char *key = secrets_key(generation, audience);

    return document_read(source->store, key, ret, ret_version, err);
}

static int put_secrets(RosterSource *source, const char *generation, SecretsAudience audience,
                       const char *text, const char *version, Error *err) {
    auto_free char *key = secrets_key(generation, audience);

    return source->store->ops->put(source->store, key, text, strlen(text), version, err);
}

RosterSource roster_source_of(Store *store) {
    static const RosterSourceOps ops = { read_stored, swap_stored, read_secrets, put_secrets };

    return (RosterSource){ &ops, store->url, store };
}

int roster_confirm(RosterSource *source, const Roster *roster, Error *err) {
    auto_roster Roster *latest = NULL;

    if (source->ops->read(source, &latest, err) < 0)
        return error_set(err, -EAGAIN, "the roster cannot be read again: %s", err->text);
    if (!latest || !roster || latest->revision != roster->revision ||
        !str_eq(latest->version, roster->version))
        return error_set(err, -EAGAIN, "the roster has just changed");
    return 0;
}
