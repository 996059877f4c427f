#include "roster/snapshots.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/memory.h"
#include "roster/snapshot_record.h"
#include "store/backends.h"

#define DIRECTORY "snapshots"
#define LATEST_KEY DIRECTORY "/" SNAPSHOT_LATEST

enum {
    SKEW_TOLERATED_SECONDS = 5 * 60,
    HOUR_SECONDS = 60 * 60,
    DAY_SECONDS = 24 * HOUR_SECONDS,
    NEWEST_KEPT = 24,
    DAYS_KEPT = 14
};

char *snapshot_file_name(const Snapshot *snapshot) {
    auto_free char *tag = snapshot->tag ? str_printf(".%06x", snapshot->tag) : str_dup("");

    return str_printf("%s-%s-%s-r%" PRIu64 "%s.db", snapshot->name,
                      date_text(snapshot->taken, DATE_COMPACT).text, snapshot->cluster_id, snapshot->revision,
                      tag);
}

static char *key_of(const Snapshot *snapshot) {
    auto_free char *file_name = snapshot_file_name(snapshot);

    return path_join(DIRECTORY, file_name);
}

char *snapshot_url(const Store *store, const Snapshot *snapshot) {
    auto_free char *key = key_of(snapshot);

    return path_join(store->url, key);
}

char *snapshot_latest_url(const char *store_url) {
    return path_join(store_url, LATEST_KEY);
}

/* Cuts the text at its last hyphen, and gives what followed. */
static const char *cut_last_field(char *text) {
    char *hyphen = strrchr(text, '-');

    if (!hyphen)
        return "";
    *hyphen = '\0';
    return hyphen + 1;
}

bool snapshot_parse_name(const char *file_name, Snapshot *ret) {
    auto_free char *rest = str_dup(file_name);
    const char *revision = str_after(cut_last_field(rest), "r"), *cluster_id = cut_last_field(rest);
    struct tm utc = { 0 };

    if (!revision || !strptime(cut_last_field(rest), DATE_COMPACT, &utc))
        return false;

    char *after = NULL;
    *ret = (Snapshot){ .taken = timegm(&utc), .revision = strtoull(revision, &after, 10) };
    if (after[0] == '.' && !str_eq(after, ".db"))
        ret->tag = (unsigned) strtoul(after + 1, NULL, 16);
    STR_COPY(ret->name, rest);
    STR_COPY(ret->cluster_id, cluster_id);

    auto_free char *again = snapshot_file_name(ret);
    return str_eq(again, file_name);
}

static int compare_age(const void *left, const void *right) {
    const Snapshot *a = left, *b = right;

    if (a->taken != b->taken)
        return a->taken < b->taken ? -1 : 1;
    return (a->revision > b->revision) - (a->revision < b->revision);
}

int snapshots_list(Store *store, const char *name, Snapshots *out, Error *err) {
    auto_strlist StrList file_names = { 0 };

    int r = store_list(store, DIRECTORY, &file_names, err);
    if (r < 0)
        return r;
    FOR_EACH (file_name, &file_names) {
        Snapshot snapshot;
        if (snapshot_parse_name(*file_name, &snapshot) && (!name || str_eq(snapshot.name, name)))
            *APPEND(out) = snapshot;
    }
    if (out->count > 0)
        qsort(out->items, out->count, sizeof(Snapshot), compare_age);
    return 0;
}

static bool counts(const Snapshot *snapshot, const char *cluster_id, time_t now) {
    return str_eq(snapshot->cluster_id, cluster_id) && snapshot->taken <= now + SKEW_TOLERATED_SECONDS;
}

const Snapshot *snapshots_newest(const Snapshots *snapshots, const char *cluster_id, time_t now) {
    const Snapshot *newest = NULL;

    FOR_EACH (snapshot, snapshots)
        if (counts(snapshot, cluster_id, now))
            newest = snapshot;
    return newest;
}

/* Takes a copy, piece by piece, and holds it against what is left of the original. */
static int compare_piece(void *context, const char *bytes, size_t size, Error *err) {
    while (size > 0) {
        char original[16 * KIB];
        ssize_t got = file_range_read(context, original, MIN(size, sizeof(original)));
        if (got < 0)
            return error_code(err, (int) got, "cannot read the original");
        if (got == 0 || memcmp(original, bytes, (size_t) got) != 0)
            return error_set(err, -EILSEQ, "it differs from what was sent");
        bytes += got;
        size -= (size_t) got;
    }
    return 0;
}

int snapshot_save(Store *store, const Snapshot *snapshot, FileRange content, Error *err) {
    auto_free char *key = key_of(snapshot);

    int r = store_upload(store, key, content, err);
    if (r < 0)
        return r;

    r = store->ops->download(store, key, compare_piece, &content, err);
    if (r >= 0 && (r == STORE_ABSENT || content.size > 0))
        r = error_set(err, -EILSEQ, "it is missing, or shorter than what was sent");
    if (r < 0)
        (void) store_remove(store, key, &(Error){ 0 });
    return r < 0 ? error_wrap(err, r, "reading back %s from %s", key, store->url) : 0;
}

static bool is_last_of_its_time(const Snapshot *snapshot, time_t next, time_t now) {
    time_t age = now - snapshot->taken, period = age < DAY_SECONDS ? HOUR_SECONDS : DAY_SECONDS;

    return age < (time_t) DAYS_KEPT * DAY_SECONDS && snapshot->taken / period != next / period;
}

void snapshots_find_surplus(const Snapshots *snapshots, const Snapshot *saved, uint64_t keep,
                            Snapshots *out) {
    time_t next = saved->taken;
    uint64_t seen = 1;

    for (size_t i = snapshots->count; i-- > 0;) {
        const Snapshot *snapshot = &snapshots->items[i];
        if (!counts(snapshot, saved->cluster_id, saved->taken) || compare_age(snapshot, saved) == 0)
            continue;

        /* A newer one stays too, or two members that prune at once could remove each other's. */
        if (++seen > (keep ?: NEWEST_KEPT) && compare_age(snapshot, saved) < 0 &&
            (keep || !is_last_of_its_time(snapshot, next, saved->taken)))
            *APPEND(out) = *snapshot;
        next = snapshot->taken;
    }
}

int snapshots_prune(Store *store, const Snapshot *saved, uint64_t keep, Error *err) {
    auto_snapshots Snapshots snapshots = { 0 };
    auto_snapshots Snapshots surplus = { 0 };

    int r = snapshots_list(store, saved->name, &snapshots, err);
    snapshots_find_surplus(&snapshots, saved, keep, &surplus);
    for (size_t i = 0; r >= 0 && i < surplus.count; i++) {
        auto_free char *key = key_of(&surplus.items[i]);
        r = store_remove(store, key, err);
    }
    return r;
}

int snapshot_pour(Store *store, const Snapshot *snapshot, Sink sink, void *context, Error *err) {
    auto_free char *key = key_of(snapshot);

    int r = store->ops->download(store, key, sink, context, err);
    return r == STORE_ABSENT ? error_set(err, -EAGAIN, "%s/%s has just been removed", store->url, key) : r;
}

char *snapshot_find_store(const char *location, Snapshot *ret) {
    const char *slash = strrchr(location, '/');
    auto_free char *directory = str_ndup(location, slash ? (size_t) (slash - location) : 0);

    if (!slash || !str_ends_with(directory, "/" DIRECTORY) || !snapshot_parse_name(slash + 1, ret))
        return NULL;
    *strrchr(directory, '/') = '\0';

    auto_free char *url = str_printf("%s%s", location[0] == '/' ? "file://" : "", directory);
    return store_check_url(url, &(Error){ 0 }) < 0 ? NULL : TAKE(url);
}

const char *snapshot_source_path(const char *source) {
    const char *path = str_after(source, "file://") ?: source;

    return path[0] == '/' && (path == source || !str_ends_with(source, "/" LATEST_KEY)) ? path : NULL;
}

/* Gives the store's URL, and lends the key. */
static char *split_url(const char *url, const char **ret_key) {
    const char *slash = strrchr(url, '/');

    *ret_key = str_ends_with(url, "/" LATEST_KEY) ? url + strlen(url) - strlen(LATEST_KEY)
               : slash                            ? slash + 1
                                                  : "";
    return str_ndup(url, slash ? (size_t) (*ret_key - url) - 1 : 0);
}

int snapshot_check_source(const char *source, Error *err) {
    const char *key = NULL;
    auto_free char *store_url = split_url(source, &key);

    if (str_eq(source, SNAPSHOT_LATEST) || snapshot_source_path(source))
        return 0;
    if (!store_key_is_valid(key) || store_check_url(store_url, err) < 0)
        return error_permanent(
            err, -EINVAL,
            "expected " SNAPSHOT_LATEST ", an absolute path, or the URL of an object in a "
            "store, such as s3://bucket/prod/snapshots/NAME.db, made of letters, digits and "
            "._-/");
    return 0;
}

/* Newest first. One from a wrong clock would otherwise be the latest for ever. */
static void find_newest_of_each(const Snapshots *snapshots, time_t now, Snapshots *out) {
    for (size_t i = snapshots->count; i-- > 0;) {
        const Snapshot *snapshot = &snapshots->items[i];
        if (counts(snapshot, snapshot->cluster_id, now) && !snapshots_newest(out, snapshot->cluster_id, now))
            *APPEND(out) = *snapshot;
    }
}

int snapshots_choose_latest(const Snapshots *snapshots, const StrList *replaced, const char *store_url,
                            time_t now, const Snapshot **ret, Error *err) {
    auto_snapshots Snapshots newest = { 0 };
    auto_strlist StrList choices = { 0 };

    /* A cluster that has gone on since it was replaced may be the real one. */
    find_newest_of_each(snapshots, now, &newest);
    FOR_EACH (snapshot, &newest)
        if (!strlist_has(replaced, snapshot->cluster_id) || newest.count == 1 ||
            (snapshot == newest.items && snapshot[0].taken > snapshot[1].taken)) {
            auto_free char *key = key_of(snapshot);
            strlist_addf(&choices, "%s/%s", store_url, key);
            *ret = snapshots_newest(snapshots, snapshot->cluster_id, now);
        }
    if (choices.count == 0)
        return error_permanent(
            err, -ENOENT,
            "every snapshot in %s is dated in the future; check this machine's clock, or name one",
            store_url);

    auto_free char *listing = strlist_join(&choices, " or ");
    if (choices.count > 1)
        return error_permanent(err, -ENOTUNIQ,
                               SNAPSHOT_LATEST " could mean %zu clusters of this name, and the newest may be "
                                               "an empty one. Name one of their snapshots: %s",
                               choices.count, listing);
    return 0;
}

static int find_latest(Store *store, const char *name, char **ret_key, Error *err) {
    auto_snapshots Snapshots snapshots = { 0 };
    auto_snapshots Snapshots newest = { 0 };
    auto_strlist StrList replaced = { 0 };
    const Snapshot *latest = NULL;

    int r = snapshots_list(store, name, &snapshots, err);
    if (r >= 0 && snapshots.count == 0)
        return error_permanent(err, -ENOENT, "%s holds no snapshot of cluster %s", store->url, name);

    find_newest_of_each(&snapshots, time(NULL), &newest);
    for (size_t i = 0; r >= 0 && newest.count > 1 && i < newest.count; i++) {
        auto_snapshot_record SnapshotRecord record = { 0 };
        r = snapshot_record_read(store, newest.items[i].cluster_id, &record, err);
        strlist_extend(&replaced, &record.continues);
    }
    if (r >= 0)
        r = snapshots_choose_latest(&snapshots, &replaced, store->url, time(NULL), &latest, err);
    if (r >= 0 && latest)
        *ret_key = key_of(latest);
    return r;
}

int snapshot_download(const char *url, const Config *config, const Node *node, int fd, char **ret_url,
                      Error *err) {
    const char *key = NULL;
    auto_free char *store_url = split_url(url, &key);
    auto_free char *latest = NULL;
    auto_store Store *store = NULL;

    int r = store_open(store_url, config, node, &store, err);
    if (r >= 0 && str_eq(key, LATEST_KEY))
        r = find_latest(store, config->cluster.name, &latest, err);
    if (r < 0)
        return r;

    *ret_url = path_join(store_url, latest ?: key);
    r = store_download(store, latest ?: key, fd, err);
    return r == STORE_ABSENT ? error_permanent(err, -ENOENT, "there is no snapshot %s", *ret_url) : r;
}
