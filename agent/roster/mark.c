#include "roster/mark.h"

int mark_read(Store *store, Roster **ret, Error *err) {
    return roster_read_object(store, MARK_KEY, ret, err);
}

bool mark_gives_way(const Roster *mark, const Roster *roster) {
    return !mark || (roster && roster_supersedes(roster, mark->cluster_id));
}

int mark_refuse_stranger(const Store *store, const Roster *roster, const Roster *mark, Error *err) {
    return error_set(err, -EEXIST,
                     "the roster in %s names cluster %s, but " MARK_KEY
                     " names cluster %s. Delete the one that "
                     "is wrong, and a member of the right cluster writes it again",
                     store->url, roster->cluster_id, mark->cluster_id);
}

int mark_ensure(Store *store, const Roster *roster, Error *err) {
    auto_roster Roster *mark = NULL;

    int r = mark_read(store, &mark, err);
    if (r < 0 || roster_names(mark, roster->cluster_id))
        return r;
    if (!mark_gives_way(mark, roster))
        return mark_refuse_stranger(store, roster, mark, err);

    r = roster_put_object(store, MARK_KEY, roster, mark ? mark->version : NULL, err);
    return r == STORE_CONFLICT ? error_set(err, -EAGAIN, "another voter is writing " MARK_KEY) : r;
}
