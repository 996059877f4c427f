#include <stdio.h>

#include "base/backoff.h"
#include "base/log.h"
#include "cli/cluster_session.h"
#include "cli/confirm.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "cli/verbs.h"
#include "config/value.h"
#include "engine/authority.h"
#include "engine/saving.h"
#include "engine/secrets.h"
#include "roster/secrets.h"

#define DEFAULT_TIMEOUT HOUR

enum {
    ORDER_TRIES = 5
};

typedef struct Command {
    ClusterSession session;
    const Options *options;
    bool begins;
    bool tried; /* so the snapshot has been taken, or the question asked */
    Usec deadline;
    KeyPair given;    /* by --ca and --ca-key */
    uint64_t version; /* the trust_version() from which this command's work can be done */
} Command;

static int read_given(const Options *options, KeyPair *ret, Error *err) {
    static const char mark[] = "-----BEGIN CERTIFICATE-----";
    auto_key_pair KeyPair files = { 0 };

    if (!options->ca)
        return 0;

    int r = options->ca_key ? authority_read(options->ca, options->ca_key, &files, err)
                            : certificates_read(options->ca, &files.certificate, err);
    if (r < 0)
        return r;
    *ret = (KeyPair){ certificates_without(files.certificate, NULL), key_for(files.certificate, files.key) };

    /* A root beside it would admit whoever has a certificate from that. */
    if (!str_after(ret->certificate, mark) || strstr(ret->certificate + 1, mark))
        return error_permanent(
            err, -EINVAL, "%s must hold the new CA's certificate in PEM form, and no other", options->ca);
    return 0;
}

static int read_formed_roster(ClusterSession *session, Error *err) {
    int r = session_read_roster(session, err);

    if (r >= 0 && session->roster->phase != FORMED)
        return error_set(err, -EAGAIN, "cluster %s is still being founded", session->roster->name);
    return r;
}

static int read_secrets(ClusterSession *session, json_object **ret, Error *err) {
    Engine *engine = session->engine;
    EngineData data;

    int r = read_formed_roster(session, err);
    if (r >= 0)
        r = engine->ops->service->read_data(engine, &data, err);
    if (r >= 0 && (!data.present || !roster_names(session->roster, data.cluster_id)))
        return error_set(err, -ENOENT, "this node is no member of cluster %s; see muster status",
                         session->roster->name);
    return r < 0 ? r : engine_secrets_follow(engine, session->roster->generation, ret, err);
}

static int choose_next(const Command *command, json_object *secrets, KeyPair *ret, Error *err) {
    const KeyPair *given = &command->given;

    if (trust_is_operators(secrets) && (!given->certificate || given->key))
        return error_permanent(
            err, -EINVAL,
            "this cluster's CA is in CAFile=, and its key stays out of the store. On every voter "
            "append the new CA to CAFile= and its key to CAKeyFile=, and give --ca alone");
    if (!trust_is_operators(secrets) && given->certificate && !given->key)
        return error_permanent(err, -EINVAL,
                               "this cluster keeps its CA's key in the store, so --ca needs --ca-key");
    if (!given->certificate)
        return authority_create(command->session.roster->name, ret, err);
    *ret = (KeyPair){ str_dup(given->certificate), str_dup(given->key) };
    return 0;
}

static int add_next(const Command *command, json_object *secrets, Error *err) {
    const Engine *engine = command->session.engine;
    auto_key_pair KeyPair authority = { 0 };
    auto_key_pair KeyPair next = { 0 };

    int r = engine_authority(engine, secrets, false, &authority, err);
    if (r >= 0)
        r = choose_next(command, secrets, &next, err);
    if (r < 0)
        return r;

    auto_free char *same_key = key_for(next.certificate, authority.key);
    if (same_key)
        return error_permanent(err, -EEXIST, "that CA has the key with which the cluster signs now");
    r = trust_begin(secrets, authority.certificate, &next, err);

    /* There is no way back, so see now that the last stage will have a CA that can sign. */
    auto_json json_object *later = json_copy(secrets);
    trust_advance(later);
    if (r >= 0)
        r = engine_authority(engine, later, true, &authority, err);
    return r < 0 ? r : authority_check(&authority, time(NULL), err);
}

static int prepare_begin(Command *command, json_object *secrets, Error *err) {
    ClusterSession *session = &command->session;

    if (trust_finish_is_ordered(secrets))
        return error_permanent(err, -EBUSY,
                               "a rotation is being finished; wait with muster rotate-ca finish");
    if (trust_stage(secrets) != TRUST_SETTLED)
        return command->given.certificate &&
                       !certificates_overlap(command->given.certificate, trust_next(secrets))
                   ? error_permanent(err, -EBUSY, "a rotation to another CA has begun; finish that first")
                   : 0;

    int r = roster_check_turns(session->roster, err);
    if (r >= 0)
        r = add_next(command, secrets, err);
    return r < 0 || command->tried ? r
                                   : backup_before(session->engine, session->roster, "rotating the CA", err);
}

static int prepare_finish(Command *command, json_object *secrets, Error *err) {
    TrustStage stage = trust_stage(secrets);

    if (stage == TRUST_ADDING || trust_version(secrets) == 0)
        return error_permanent(err, -EINVAL, "%s; run muster rotate-ca begin, and renew the clients after it",
                               stage == TRUST_ADDING ? "not every member trusts the new CA yet"
                                                     : "no rotation has begun");
    if (stage == TRUST_SETTLED)
        (void) puts("The last rotation is finished, and no other has begun.");
    if (stage == TRUST_SETTLED || trust_finish_is_ordered(secrets))
        return 0;

    int r = roster_check_turns(command->session.roster, err);
    if (r >= 0 && !command->tried &&
        !confirm(command->options,
                 "Cluster %s will refuse every client that has not been renewed since muster rotate-ca "
                 "begin.",
                 command->session.roster->name))
        return -ECANCELED;
    trust_order_finish(secrets);
    return r;
}

/* The agents do the rest, whether or not this command lives to see it. */
static int try_order(Command *command, Error *err) {
    ClusterSession *session = &command->session;
    auto_json json_object *secrets = NULL;

    if (cluster_is_storeless(session->engine->config))
        return error_permanent(err, -EOPNOTSUPP, "with Store=none the members have no way to share a new CA");

    int r = read_secrets(session, &secrets, err);
    if (r < 0)
        return r;

    auto_json json_object *changed = json_copy(secrets);
    r = command->begins ? prepare_begin(command, changed, err) : prepare_finish(command, changed, err);
    command->version = trust_version(changed);
    if (r < 0 || json_object_equal(changed, secrets))
        return r;
    command->tried = true;
    r = secrets_change(session->rosters, session->roster->generation, secrets, changed, err);
    return r < 0 ? error_wrap(err, r, "the order may not have been stored, so run this again") : 0;
}

/* A member may change the secrets meanwhile, as when it renews the workers' certificate. */
static int give_order(Command *command, Error *err) {
    int r = try_order(command, err);

    for (int tries = 1; r == -EAGAIN && command->tried && tries < ORDER_TRIES; tries++)
        r = try_order(command, err);
    return r;
}

static void name_laggards(const ClusterSession *session, json_object *secrets, Buffer *out) {
    const SecretsOps *ops = session->engine->ops->secrets;
    auto_members Members workers = { 0 };

    FOR_EACH (voter, &session->roster->voters)
        if (trust_stage(secrets) != TRUST_BOTH && !trust_has_member(secrets, voter->member_id))
            buffer_printf(out, "%s%s", out->size ? ", " : "", voter->node);
    if (out->size > 0)
        buffer_add_text(out, " (muster status there says why)");
    if (out->size == 0 && trust_stage(secrets) != TRUST_BOTH && ops->list_workers_behind)
        (void) ops->list_workers_behind(session->engine, trust_version(secrets), &workers, &(Error){ 0 });
    if (workers.count > 0)
        buffer_printf(out, "%zu of the workers, such as %s (one that runs muster 0.1.0 must be upgraded)",
                      workers.count, workers.items[0].node);
}

/* 1 while it goes on, with what it waits for in `err`. */
static int check_progress(Command *command, Error *err) {
    static const char *const aims[] = {
        [TRUST_SETTLED] = "mending the store",    [TRUST_ADDING] = "trusting the new CA",
        [TRUST_BOTH] = "starting to finish",      [TRUST_SWITCHING] = "taking certificates from the new CA",
        [TRUST_DROPPING] = "dropping the old CA",
    };
    ClusterSession *session = &command->session;
    const SecretsOps *ops = session->engine->ops->secrets;
    auto_json json_object *secrets = NULL;
    auto_buffer Buffer names = { 0 };

    if (!ops->kind) {
        int r = command->begins ? 0 : ops->is_rotating(session->engine, err);
        return r
                   ?: read_formed_roster(session, err) < 0
                      ? -EAGAIN
                      : ops->publish(session->engine, session->roster->generation, err);
    }

    int r = read_secrets(session, &secrets, err);
    if (r < 0)
        return r;

    TrustStage stage = trust_stage(secrets);
    if (trust_version(secrets) >= command->version &&
        (command->begins ? stage != TRUST_ADDING : stage == TRUST_SETTLED))
        return 0;
    name_laggards(session, secrets, &names);
    return error_set(err, 1, "%s: waiting for %s", aims[stage],
                     names.size ? buffer_text(&names) : "the leader");
}

static int await(Command *command, Error *err) {
    Backoff backoff = { .first = 200 * MSEC, .longest = 2 * SECOND };
    Error told = { 0 };
    int r = 0;

    while ((r = check_progress(command, err)) != 0 && !err->permanent) {
        if (!str_eq(told.text, err->text)) {
            progress_end();
            log_info("%s", err->text);
            progress_show("waiting");
        }
        told = *err;
        if (!backoff_sleep(&backoff, command->deadline))
            return error_wrap(err, -ETIMEDOUT,
                              "the rotation goes on, and the same command waits for it again");
    }
    return r;
}

static int rotate(Command *command, Error *err) {
    ClusterSession *session = &command->session;
    Engine *engine = session->engine;
    const SecretsOps *ops = engine->ops->secrets;

    if (!str_eq(engine->config->cluster.role, "voter"))
        return error_permanent(err, -EPERM, "a worker cannot rotate the CA; run this on a voter");

    int r = read_given(command->options, &command->given, err);
    if (r >= 0 && ops->kind)
        r = give_order(command, err);
    else if (r >= 0 && command->begins && (r = read_formed_roster(session, err)) >= 0)
        r = backup_before(engine, session->roster, "rotating the CA", err)
                ?: ops->begin_rotation(engine, command->given.certificate ? &command->given : NULL, err);
    return r < 0 ? r : await(command, err);
}

static const char *misuse(const Options *options, Usec *timeout) {
    if (!str_eq(options->argument, "begin") && !str_eq(options->argument, "finish"))
        return "expected muster rotate-ca begin or muster rotate-ca finish";
    if (options->ca_key && !options->ca)
        return "--ca-key needs --ca";
    if (options->ca && !str_eq(options->argument, "begin"))
        return "--ca goes with muster rotate-ca begin";
    return options->timeout && (!duration_parse(options->timeout, timeout) || *timeout > 24 * HOUR)
               ? "--timeout takes a time such as 10min, of at most a day"
               : NULL;
}

static void command_clear(Command *command) {
    session_clear(&command->session);
    key_pair_clear(&command->given);
}

int rotate_ca_verb(const Options *options) {
    CLEANUP(command_clear)
    Command command = { .options = options, .begins = str_eq(options->argument, "begin") };
    Usec timeout = DEFAULT_TIMEOUT;
    Error err = { 0 };

    const char *fault = misuse(options, &timeout);
    if (fault)
        return print_refusal(EX_USAGE, "%s", fault);
    int status = session_open(&command.session, options);
    if (status != EXIT_SUCCESS)
        return status;

    const Engine *engine = command.session.engine;
    if (engine->ops->secrets->rotation_leaves)
        (void) puts(engine->ops->secrets->rotation_leaves);

    command.deadline = clock_now() + timeout;
    if (command.begins)
        progress_show("preparing the rotation");
    int r = rotate(&command, &err);
    progress_end();
    if (r < 0)
        return r == -ECANCELED ? EXIT_FAILURE
                               : print_failure(&err, r == -ETIMEDOUT ? EX_TEMPFAIL : EXIT_FAILURE);

    if (!command.begins)
        (void) puts("Every member has a certificate from the new CA, and trusts no other.");
    else if (command.session.engine->ops->secrets->kind)
        (void) puts(
            "Every member trusts both CAs. Renew each client with muster client-cert and restart it, then "
            "run: muster rotate-ca finish");
    else
        (void) puts("The join tokens are new, and the swarm is changing its CA. To wait for it, run: muster "
                    "rotate-ca finish");
    return EXIT_SUCCESS;
}
