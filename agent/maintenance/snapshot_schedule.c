#include "maintenance/snapshot_schedule.h"

#include <sys/resource.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/memory.h"
#include "engine/saving.h"
#include "engine/secrets.h"

#define SNAPSHOT_TIMEOUT (6 * HOUR)
#define LONGEST_RETRY_PAUSE (5 * MINUTE)

/* So that one taken by hand shows, and a step of the clock delays nothing for long. */
#define LONGEST_WAIT HOUR

/* Unless a schedule is asked for, the other voters' joining and the rest of the boot come first. */
#define DEFAULT_FIRST_WAIT (40 * SECOND)

enum {
    PERIODS_BETWEEN_VERIFYING = 24
};

static Usec time_until(time_t last, Usec period) {
    Usec age = (Usec) MAX(time(NULL) - last, 0) * SECOND;

    return age < period ? period - age : 0;
}

static int save(Archive *archive, Error *err) {
    unsigned tag = archive->newest.tag;

    int r = archive_save_changes(archive, err);
    auto_free char *url = snapshot_url(archive->store, &archive->newest);
    if (archive->newest.tag != tag)
        log_info("saved the snapshot %s", url);
    return r;
}

static void note_times(const Archive *archive, SnapshotFindings *found) {
    if (archive->record.verified_at != found->verified)
        found->unverified = (Error){ 0 };
    found->current = archive_current_at(archive);
    found->verified = archive->record.verified_at;
}

static void verify(Archive *archive, SnapshotFindings *found) {
    auto_snapshot_file SnapshotFile file = SNAPSHOT_FILE_EMPTY;
    Error err;

    int r = archive_verify(archive, &file, &err);
    if (r >= 0)
        log_info("verified the snapshot %s", file.origin);

    /* An image need not have the engine's tool, and each snapshot warns of that. An operator may be at work.
     */
    else if (r != -ENOENT && r != -EBUSY) {
        error_write(&found->unverified, false, "a snapshot could not be verified: %s", err.text);
        log_warning("%s", found->unverified.text);
    }
}

/* The store says what is due, so that neither a restart nor a new leader adds a snapshot or skips one. */
static int lead(Archive *archive, bool is_farewell, SnapshotFindings *found, Error *err) {
    Usec every = backup_settings(archive->engine).every;
    bool is_first = !archive->newest.taken;

    if (!is_farewell && time_until(archive_current_at(archive), every) > 0)
        return archive_tidy_up(archive, err);

    int r = save(archive, err);
    if (r >= 0 && !is_farewell && !is_first &&
        time_until(archive->record.verified_at, PERIODS_BETWEEN_VERIFYING * every) == 0)
        verify(archive, found);
    return r;
}

static int look_and_take(void *argument, UNUSED uint64_t *ret_value, Error *err) {
    const SnapshotSchedule *schedule = argument;
    bool is_farewell = schedule->farewell == FAREWELL_TAKING;
    auto_archive Archive archive = { 0 };

    /* An engine of its own, since the agent's connections are still the agent's. */
    Engine *engine = schedule->cluster->engine->ops->open(schedule->cluster->engine);
    (void) setpriority(PRIO_PROCESS, 0, 10);

    int r = archive_open(engine, &archive, err);
    if (r >= 0) {
        note_times(&archive, schedule->found);
        r = schedule->leads || is_farewell ? lead(&archive, is_farewell, schedule->found, err) : 0;
        note_times(&archive, schedule->found);
    }
    engine->ops->close(engine);
    return r;
}

static void plan_next_look(SnapshotSchedule *schedule, int result, const Error *err) {
    Usec every = backup_settings(schedule->cluster->engine).every;
    Usec wait = result < 0 ? 0 : time_until(schedule->findings.current, every);

    if (result < 0 && !str_eq(schedule->problem.text, err->text))
        log_warning("snapshots: %s", err->text);
    STR_COPY(schedule->problem.text, result < 0 ? err->text : "");
    if (schedule->farewell == FAREWELL_TAKING)
        schedule->farewell = FAREWELL_DONE;

    schedule->pause.longest = MIN(every, result == -EACCES ? LONGEST_WAIT : LONGEST_RETRY_PAUSE);
    schedule->pause.first = MIN(schedule->pause.longest, 5 * SECOND);
    if (wait > 0)
        backoff_reset(&schedule->pause);
    schedule->next_look = clock_now() + (wait > 0 ? MIN(wait, LONGEST_WAIT) : backoff_next(&schedule->pause));
}

static void start_look(SnapshotSchedule *schedule) {
    Error err = { 0 };

    schedule->found = schedule->found ?: shared_alloc(sizeof(SnapshotFindings));
    int r = child_start(&schedule->job, look_and_take, schedule, SNAPSHOT_TIMEOUT, &err);
    if (r < 0)
        plan_next_look(schedule, r, &err);
}

static time_t find_secrets_change(const Engine *engine) {
    auto_free char *path = engine_secrets_path(engine);
    struct stat st;

    return stat(path, &st) < 0 ? 0 : st.st_mtime;
}

static void look_if_due(SnapshotSchedule *schedule) {
    const Engine *engine = schedule->cluster->engine;
    bool leads = schedule->cluster->facts.rank == RANK_LEADER;
    bool asked_for = section_has(engine_data_section(engine->ops, engine->config), "SnapshotEvery");

    schedule->first_look = schedule->first_look ?: clock_now() + (asked_for ? 0 : DEFAULT_FIRST_WAIT);
    if (clock_left(schedule->first_look) > 0)
        return;

    time_t secrets_changed = leads ? find_secrets_change(engine) : 0;
    if (clock_left(schedule->next_look) > 0 &&
        !(leads && (!schedule->leads || secrets_changed != schedule->secrets_changed)))
        return;
    schedule->leads = leads;
    schedule->secrets_changed = secrets_changed;
    start_look(schedule);
}

bool snapshots_tend(SnapshotSchedule *schedule, Cluster *cluster, const ClusterTurn *turn) {
    bool is_last = cluster->under_notice && turn->may_go && turn->ready;
    Error err = { 0 };

    if (!backup_settings(cluster->engine).every || !is_voter(&cluster->facts))
        return false;
    schedule->cluster = cluster;
    if (child_is_started(&schedule->job) && child_has_ended(&schedule->job)) {
        int r = child_finish(&schedule->job, NULL, NULL, &err);
        schedule->findings = *schedule->found;
        plan_next_look(schedule, r, &err);
    }

    if (!cluster->under_notice)
        schedule->farewell = FAREWELL_NONE;
    if (is_last && schedule->farewell == FAREWELL_NONE) {
        child_stop(&schedule->job);
        schedule->farewell = FAREWELL_TAKING;
        start_look(schedule);
    } else if (turn->ready && !child_is_started(&schedule->job))
        look_if_due(schedule);
    return schedule->farewell == FAREWELL_TAKING;
}

const char *snapshots_problem(const SnapshotSchedule *schedule) {
    const Error *problem = schedule->problem.text[0] ? &schedule->problem : &schedule->findings.unverified;

    return problem->text[0] ? problem->text : NULL;
}
