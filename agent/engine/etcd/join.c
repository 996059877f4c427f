#include "engine/etcd/join.h"

#include "base/log.h"
#include "engine/etcd/api.h"
#include "engine/etcd/restore.h"
#include "engine/etcd/service.h"

static bool is_learner(const Member *member) {
    return str_eq(member->role, "learner");
}

static int still_waiting(const Etcd *etcd, Error *err) {
    return error_set(err, -EAGAIN, "%s", etcd->view.detail);
}

int etcd_start(Engine *engine, Error *err) {
    int r = runner_may_launch(&as_etcd(engine)->runner, err);

    return r < 0 ? r : etcd_launch(as_etcd(engine), NULL, err);
}

int etcd_found(Engine *engine, const Roster *roster, Error *err) {
    Etcd *etcd = as_etcd(engine);
    auto_strlist StrList flags = { 0 };

    if (etcd->view.running)
        return still_waiting(etcd, err);
    if (etcd->data.present)
        return etcd_start(engine, err);
    if (restore_is_due(etcd, roster))
        return restore_install(etcd, roster, err);

    /* The cluster id comes from the token and the URL, so each generation needs its own token. */
    strlist_add(&flags, "--initial-cluster-state=new");
    strlist_addf(&flags, "--initial-cluster-token=muster-%s", roster->generation);
    int r = runner_may_launch(&etcd->runner, err);
    return r < 0 ? r : etcd_launch(etcd, &flags, err);
}

/* The others go by their ids: etcd checks only their URLs, and one that never started has no name. */
static int launch_as_learner(Etcd *etcd, const Members *members, const Member *mine, Error *err) {
    auto_strlist StrList peers = { 0 };
    auto_strlist StrList flags = { 0 };

    FOR_EACH (member, members) {
        auto_free char *url = etcd_url(etcd, member->endpoint.address, member->endpoint.peer_port);
        strlist_addf(&peers, "%s=%s", member == mine ? etcd->base.node_id : member->id, url);
    }

    auto_free char *list = strlist_join(&peers, ",");
    strlist_addf(&flags, "--initial-cluster=%s", list);
    return etcd_launch(etcd, &flags, err);
}

static int take_learner_seat(Etcd *etcd, const EtcdMembership *seen, Error *err) {
    FOR_EACH (member, &seen->members)
        if (is_learner(member)) {
            return error_set(err, -EAGAIN, "waiting for learner %s at %s to finish its join first",
                             member->id, member->endpoint.address);
        }

    int r = etcd_add_learner(etcd, &seen->asked, err);
    if (r == -EREMOTE && str_ends_with(err->text, "unhealthy cluster"))
        return error_set(err, -EAGAIN, "etcd admits a member once every voter has been connected for 5 s");
    return r < 0 ? error_wrap(err, r, "adding this node as a learner") : 0;
}

static int enter(Etcd *etcd, const Roster *roster, Error *err) {
    auto_membership EtcdMembership seen = { 0 };

    int r = runner_may_launch(&etcd->runner, err);
    if (r >= 0)
        r = etcd_list_from_others(etcd, roster, &seen, err);
    if (r < 0)
        return r;

    const Member *mine = etcd_find_peer(&seen.members, &etcd->base.self);
    if (!mine)
        return take_learner_seat(etcd, &seen, err);
    if (!is_learner(mine))
        return error_set(err, -EAGAIN,
                         "voter %s (node %s) has this node's address, but its data is not here; attach its "
                         "volume, or run etcdctl member remove %s",
                         mine->id, mine->node, mine->id);

    /* A name means that it has run before, and etcd will not take a member back without its log. */
    if (mine->node[0])
        return etcd_remove(etcd, &seen.asked, mine->id, err);
    return launch_as_learner(etcd, &seen.members, mine, err);
}

/* Only the learner itself asks, and only while it answers: etcd would promote a dead one too. */
static int ask_for_promotion(Etcd *etcd, const Roster *roster, Error *err) {
    auto_membership EtcdMembership seen = { 0 };

    int r = etcd_list_from_others(etcd, roster, &seen, err);
    if (r < 0)
        return r;
    r = etcd_promote(etcd, &seen.asked, etcd->data.member_id, err);
    if (r == -EREMOTE && str_ends_with(err->text, "in sync with leader"))
        return error_set(err, -EAGAIN, "this learner is catching up");
    if (r == -EREMOTE && str_ends_with(err->text, "can only promote a learner member"))
        return error_set(err, -EAGAIN, "this learner has been promoted");
    return r < 0 ? error_wrap(err, r, "asking for promotion") : 0;
}

int etcd_tend(Engine *engine, UNUSED const Roster *roster, Error *err) {
    Etcd *etcd = as_etcd(engine);

    restore_discard(etcd);
    if (etcd->run_by_others && !etcd->clients_told)
        etcd->clients_told = etcd_write_client_environment(etcd, err) >= 0;
    if (!etcd->peer_url_stale)
        return 0;

    int r = etcd_update_peer_url(etcd, &engine->self, etcd->data.member_id, err);
    if (r < 0)
        return r;
    log_info("told the cluster that member %s is now at %s", etcd->data.member_id, engine->self.address);
    return 1;
}

int etcd_join(Engine *engine, const Roster *roster, Error *err) {
    Etcd *etcd = as_etcd(engine);

    restore_discard(etcd);
    if (!etcd->view.running)
        return etcd->data.present ? etcd_start(engine, err) : enter(etcd, roster, err);
    if (etcd->learner_with_leader)
        return ask_for_promotion(etcd, roster, err);
    if (etcd->peer_url_stale)
        return etcd_tend(engine, roster, err);
    return still_waiting(etcd, err);
}

int etcd_remove_entry(Engine *engine, const Roster *roster, const Voter *voter, Error *err) {
    Etcd *etcd = as_etcd(engine);
    auto_membership EtcdMembership seen = { 0 };

    /* A member that is asked to remove itself stops before it answers. */
    int r = str_eq(voter->node, engine->node_id) ? etcd_list_from_others(etcd, roster, &seen, err)
                                                 : etcd_list_from_any(etcd, roster, &seen, err);
    if (r < 0)
        return r;

    /* An entry gets its id before its promotion, so one without an id can only stand for a learner. */
    const Member *member = voter->member_id[0] ? etcd_find_id(&seen.members, voter->member_id)
                                               : etcd_find_peer(&seen.members, &voter->endpoint);
    if (!member || (!voter->member_id[0] && !is_learner(member)))
        return 0;
    return etcd_remove(etcd, &seen.asked, member->id, err);
}

int etcd_leave(Engine *engine, const Roster *roster, Error *err) {
    Etcd *etcd = as_etcd(engine);
    auto_membership EtcdMembership seen = { 0 };
    EtcdStatus status;

    int r = etcd_list_from_others(etcd, roster, &seen, err);
    if (r < 0 || !etcd_find_id(&seen.members, etcd->data.member_id))
        return r;

    /* Removing the leader would stop all writes for an election. */
    const Member *successor = etcd_find_peer(&seen.members, &seen.asked);
    if (successor && etcd_status(etcd, &engine->self, &status, err) >= 0 &&
        str_eq(status.leader_id, status.member_id))
        return etcd_transfer_leadership(etcd, successor->id, err);
    return etcd_remove(etcd, &seen.asked, etcd->data.member_id, err);
}
