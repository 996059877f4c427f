#include "cluster/versions.h"

#include "base/log.h"
#include "base/memory.h"
#include "engine/contacts.h"
#include "engine/inspect.h"
#include "engine/saving.h"

/* How long a finding stands while the engine does not run. */
#define OBJECTION_LIFETIME (2 * SECOND)
#define CONSENT_LIFETIME (15 * SECOND)

#define SNAPSHOT_PATIENCE (5 * MINUTE)

static char *note_path(const Cluster *cluster) {
    auto_free char *home = stamp_directory(cluster_data_directory(cluster));

    return path_join(home, "engine.json");
}

/* NULL unless it is about the data that is here. */
static json_object *read_note(const Cluster *cluster) {
    Host *host = cluster->engine->host;
    auto_free char *path = note_path(cluster);
    auto_json json_object *note = NULL;

    (void) host->ops->read_record(host, path, &note, &(Error){ 0 });
    return str_eq(json_get_string(note, "member_id"), cluster->data.member_id) ? TAKE(note) : NULL;
}

/* Gives how many have answered. */
static size_t ask_voters(Cluster *cluster, VersionFacts *facts) {
    Engine *engine = cluster->engine;
    const Roster *roster = cluster->roster ?: cluster_last_roster(cluster);
    auto_states MemberStates states = { 0 };
    auto_access Access access = { 0 };
    size_t before = facts->witnesses.count;

    if (!roster || inspect_get_access(engine, engine->rosters, roster, &access, &(Error){ 0 }) < 0)
        return 0;
    FOR_EACH (voter, &roster->voters)
        if (contact_is_usable(engine, voter) && !voter->data_lost) {
            MemberState *state = APPEND(&states);
            state->endpoint = voter->endpoint;
            STR_COPY(state->id, voter->member_id);
        }
    inspect_versions(engine->ops->inspection, &access, &states);

    FOR_EACH (state, &states) {
        Witness witness = { .version = version_parse(state->version),
                            .cluster = version_parse(state->cluster_version) };
        STR_FORMAT(witness.who, "node %s runs", roster_find_member(roster, state->id)->node);
        if (version_is_known(witness.version))
            *APPEND(&facts->witnesses) = witness;
    }
    return facts->witnesses.count - before;
}

/* A worker does not run the engine that its own builds on. */
static bool runs_inspected_program(const Cluster *cluster) {
    return cluster->engine->ops->inspection && (is_voter(&cluster->facts) || !cluster->engine->ops->base);
}

/* 1 if a voter that answers later could not change the result. */
static int check(Cluster *cluster, Error *err) {
    const Engine *engine = cluster->engine;
    const InspectOps *ops = engine->ops->inspection;
    auto_json json_object *note = read_note(cluster);
    Witness own = { "this node's data was last used by", version_parse(json_get_string(note, "version")),
                    version_parse(json_get_string(note, "cluster_version")), .is_own = true };

    cluster->versions.is_first = false;
    version_of_program(ops->binary(engine->config), cluster->versions.installed);
    VersionFacts facts = { version_parse(cluster->versions.installed),
                           cluster->stamp.sealed && cluster->data.present,
                           ops->options ? ops->options(engine->config) : NULL };

    /* A member whose program has not changed always starts: its vote may be needed. */
    if (!version_is_known(facts.installed) || memcmp(&facts.installed, &own.version, sizeof(Version)) == 0)
        return 1;

    bool heard = !is_voter(&cluster->facts) || ask_voters(cluster, &facts) > 0;
    cluster->versions.is_first = facts.witnesses.count > 0;
    FOR_EACH (witness, &facts.witnesses)
        cluster->versions.is_first &= version_is_later_release(facts.installed, witness->version);
    if (version_is_known(own.version))
        *APPEND(&facts.witnesses) = own;
    int r = ops->judge_versions(&facts, err);
    free(facts.witnesses.items);
    return r < 0 ? r : heard;
}

int cluster_check_version(Cluster *cluster, Error *err) {
    int r = runs_inspected_program(cluster) ? check(cluster, err) : 0;

    return MIN(r, 0);
}

static bool leads_to_start(const ClusterFacts *f, const ClusterDecision *decision) {
    ClusterAction action = decision->action;

    if (f->running || f->leave != LEAVE_UNWANTED)
        return false;
    if (action == ACTION_SET_ASIDE)
        return f->data == DATA_INCOMPLETE && f->fate == FATE_CURRENT;
    return action == ACTION_START ||
           (f->roster == ROSTER_FORMED && (action == ACTION_PREPARE || action == ACTION_RECORD ||
                                           action == ACTION_RETIRE || action == ACTION_JOIN));
}

ClusterDecision versions_vet(Cluster *cluster, ClusterDecision decision) {
    VersionWatch *watch = &cluster->versions;

    if (cluster->facts.running)
        watch->valid_until = 0;
    if (!runs_inspected_program(cluster) || !leads_to_start(&cluster->facts, &decision))
        return decision;

    if (cluster_now(cluster) >= watch->valid_until) {
        watch->objection = (Error){ 0 };
        watch->next_note = 0;
        int r = check(cluster, &watch->objection);
        watch->valid_until = cluster_now(cluster) + (r < 0   ? OBJECTION_LIFETIME
                                                     : r > 0 ? CONSENT_LIFETIME
                                                             : 0);
    }
    return watch->objection.permanent ? decision_to(ACTION_REFUSE, "%s", watch->objection.text) : decision;
}

static int take_snapshot(void *argument, UNUSED uint64_t *ret_value, Error *err) {
    const Cluster *cluster = argument;
    auto_free char *step = str_printf("the first member of version %s", cluster->versions.installed);

    return backup_before(cluster->engine, cluster->roster ?: cluster_last_roster(cluster), step, err);
}

ClusterDecision versions_clear_way(Cluster *cluster, ClusterDecision decision) {
    VersionWatch *watch = &cluster->versions;
    Error err = { 0 };
    int r = 0;

    /* Preparing touches only this node, and gives it the certificate with which to ask the members. */
    if (decision.action == ACTION_PREPARE)
        return decision;
    decision = versions_vet(cluster, decision);

    bool starts = leads_to_start(&cluster->facts, &decision);
    if (starts && watch->is_first && !watch->snapshot_tried && backup_settings(cluster->engine).every) {
        watch->snapshot_tried = true;
        r = child_start(&watch->snapshot, take_snapshot, cluster, SNAPSHOT_PATIENCE, &err);
    }
    if (child_is_started(&watch->snapshot) && child_has_ended(&watch->snapshot))
        r = child_finish(&watch->snapshot, NULL, NULL, &err);
    if (r < 0)
        log_warning("going on without a snapshot: %s", err.text);
    if (starts && child_is_started(&watch->snapshot))
        return decision_to(ACTION_WAIT, "taking a snapshot before the first member of version %s",
                           watch->installed);
    watch->snapshot_tried &= cluster->facts.standing != STANDING_MEMBER;
    return decision;
}

void versions_note(Cluster *cluster) {
    Engine *engine = cluster->engine;
    VersionWatch *watch = &cluster->versions;
    MemberState self = { engine->self };
    auto_access Access access = { 0 };

    if (!runs_inspected_program(cluster) || cluster_now(cluster) < watch->next_note)
        return;

    /* A worker tells nobody its version, so that is the one which this process started. */
    STR_COPY(self.id, cluster->data.member_id);
    if (!is_voter(&cluster->facts))
        STR_COPY(self.version, watch->installed);
    else if (engine->ops->inspection->own_access(engine, &access))
        inspect_versions(engine->ops->inspection, &access, &(MemberStates){ &self, 1 });

    /* The cluster's version is about to follow this member's, if that is newer. */
    bool lags = self.cluster_version[0] &&
                version_parse(self.cluster_version).minor != version_parse(self.version).minor;
    watch->next_note = cluster_now(cluster) + (lags ? 2 * SECOND : cluster_slow_watch(cluster));

    auto_free char *path = note_path(cluster);
    auto_json json_object *before = read_note(cluster);
    auto_json json_object *note = json_new_object();
    json_set_u64(note, "format", 1);
    json_set_string(note, "member_id", self.id);
    json_set_string(note, "version", self.version);
    json_set_string(note, "cluster_version", self.cluster_version);
    if (self.version[0] && !(before && str_eq(json_text(before), json_text(note))))
        (void) engine->host->ops->write_record(engine->host, path, note, &(Error){ 0 });
}
