#include "engine/etcd/inspect.h"

#include "engine/etcd/state.h"

/* By minor version, the first patch release that may meet the next minor version: from etcd's upgrade guides.
 */
static const unsigned first_fit_patches[] = { [5] = 26, [6] = 11 };

static void read_versions(const Buffer *reply, MemberState *state) {
    auto_json json_object *versions = NULL;

    (void) json_parse_buffer(reply, &versions, &(Error){ 0 });
    STR_COPY(state->version, json_get_string(versions, "etcdserver"));
    STR_COPY(state->cluster_version, json_get_string(versions, "etcdcluster"));
}

static uint64_t gauge(const Buffer *metrics, const char *name) {
    auto_free char *start = str_printf("\n%s ", name);
    const char *line = strstr(buffer_text(metrics), start);
    double value = line ? strtod(line + strlen(start), NULL) : 0;

    return value >= 0 && value < 1e18 ? (uint64_t) value : 0;
}

/* These tell nearly all, and unlike the status they need no user. */
static void read_metrics(const Buffer *metrics, MemberState *state) {
    static const char version_label[] = "\netcd_server_version{server_version=\"";
    auto_free char *own_id = str_printf("\netcd_server_id{server_id=\"%s\"}", state->id);
    const char *version = str_after(strstr(buffer_text(metrics), version_label), version_label);

    if (!version || (state->id[0] && !strstr(buffer_text(metrics), own_id))) {
        state->reach = REACH_ABSENT;
        return;
    }
    STR_FORMAT(state->version, "%.*s", (int) strcspn(version, "\""), version);
    state->reach = gauge(metrics, "etcd_server_has_leader") ? REACH_SERVES : REACH_NO_LEADER;
    state->role = gauge(metrics, "etcd_server_is_learner") ? ROLE_LEARNER : ROLE_VOTER;
    state->leads = gauge(metrics, "etcd_server_is_leader");
    state->revision = gauge(metrics, "etcd_debugging_mvcc_current_revision");
    state->index = gauge(metrics, "etcd_server_proposals_applied_total");
    state->size = gauge(metrics, "etcd_mvcc_db_total_size_in_bytes");
    state->quota = gauge(metrics, "etcd_server_quota_backend_bytes");
}

static void read_alarm(const Buffer *status, MemberState *state) {
    const char *text = buffer_text(status);

    state->alarm = strstr(text, "CORRUPT") ? "CORRUPT" : strstr(text, "NOSPACE") ? "NOSPACE" : NULL;
}

static const Question questions[] = {
    { "/version", .to_peer_port = true, .read = read_versions },
    { "/metrics", .read = read_metrics },
    { "/v3/maintenance/status", "{}", .read = read_alarm },
    { 0 },
};

static bool own_access(Engine *engine, Access *ret) {
    const Etcd *etcd = as_etcd(engine);
    const CertificateFiles *client = &etcd->client_files, *peer = &etcd->peer_files;

    if (!etcd->tls)
        return true;
    ret->client = (HttpTls){ client->ca, client->certificate, client->key };
    ret->peer = (HttpTls){ peer->ca, peer->certificate, peer->key };
    return access(client->key, R_OK) == 0;
}

static const char *binary(const Config *config) {
    return etcd_config(config)->binary;
}

static const StrList *options(const Config *config) {
    return &etcd_config(config)->options;
}

static unsigned first_fit_patch(unsigned minor) {
    return minor < ELEMENTS(first_fit_patches) ? first_fit_patches[minor] : 0;
}

static bool is_unfit_for(Version older, Version newer) {
    return older.minor < newer.minor && older.patch < first_fit_patch(older.minor);
}

static int judge_upgrade(const VersionFacts *f, const Witness *witness, Error *err) {
    Version mine = f->installed, other = witness->version;
    unsigned next = other.minor + 1;

    if (mine.minor > next)
        return version_refuse(
            "etcd", mine, witness, err,
            "etcd cannot skip a minor version: bring every member to 3.%u.%u or a later 3.%u first", next,
            first_fit_patch(next), next);
    if (is_unfit_for(other, mine))
        return version_refuse("etcd", mine, witness, err,
                              "Before 3.%u, bring every member to 3.%u.%u or a later 3.%u", mine.minor,
                              other.minor, first_fit_patch(other.minor), other.minor);

    /* One that is a member already does no more harm by coming back. */
    if (is_unfit_for(mine, other) && !f->has_data)
        return version_refuse("etcd", mine, witness, err, "Beside 3.%u, install 3.%u.%u or later",
                              other.minor, mine.minor, first_fit_patch(mine.minor));
    return 0;
}

/* With this flag, a late 3.4 is made to run in a cluster of 3.5. */
static bool takes_next_version(const StrList *flags) {
    return flags && (strlist_has(flags, "next-cluster-version-compatible") ||
                     strlist_has(flags, "next-cluster-version-compatible=true"));
}

/* The cluster's version rises once every member has the new one, and falls by `etcdctl downgrade enable`. */
static int judge_versions(const VersionFacts *f, Error *err) {
    bool others_answer = false;

    FOR_EACH (witness, &f->witnesses)
        others_answer |= !witness->is_own;
    FOR_EACH (witness, &f->witnesses) {
        unsigned agreed = witness->is_own && others_answer ? 0 : witness->cluster.minor;
        if (f->installed.major != 3 || witness->version.major != 3)
            continue;
        if (f->installed.minor + takes_next_version(f->options) < agreed)
            return version_refuse(
                "etcd", f->installed, witness, err,
                "The cluster has moved to 3.%u, and takes no older member: install 3.%u, or "
                "follow etcd's procedure for a downgrade first",
                agreed, agreed);

        int r = judge_upgrade(f, witness, err);
        if (r < 0)
            return r;
    }
    return 0;
}

const InspectOps etcd_inspection = { questions, own_access, binary, options, judge_versions };
