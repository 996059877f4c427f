#include "network.h"

#include "base/memory.h"
#include "events.h"
#include "faults.h"

bool machines_connect(const Machine *a, const Machine *b) {
    return a->on && b->on && a->side == b->side && a->frozen_until <= world.now &&
           b->frozen_until <= world.now;
}

AddressText address_text(Address address) {
    static AddressText texts[MACHINES_MAX + 1];

    if (!texts[address].text[0])
        STR_FORMAT(texts[address].text, "10.0.%u.%u", address / 256, address % 256);
    return texts[address];
}

Address address_parse(const char *text) {
    char *rest = NULL;
    Address high = (Address) strtoul(str_after(text, "10.0.") ?: "", &rest, 10);

    if (*rest != '.')
        violation("simulator", "%s is no address of the simulated network", text);
    return high * 256 + (Address) strtoul(rest + 1, NULL, 10);
}

static void travel(void) {
    process_sleep(draw_between(MSEC, 10 * MSEC));
}

int network_silence(Usec timeout, Error *err) {
    process_sleep(timeout);
    return error_set(err, -ETIMEDOUT, "no answer in time");
}

int network_ask(Usec timeout, Error *err) {
    /* Looks far outnumber actions, and would use up the faults. */
    if (one_in(16))
        fault_point();
    if (fault_hits_message(FAULT_LOST_REPLY, MESSAGE_LOOK))
        return network_silence(timeout, err);
    travel();
    return 0;
}

int network_dial(Address address, Usec timeout, Machine **ret, Error *err) {
    int r = network_ask(timeout, err);
    if (r < 0)
        return r;

    Machine *peer = world.holders[address];
    if (!peer || !machines_connect(this_machine(), peer))
        return network_silence(timeout, err);
    if (peer->daemon.phase != DAEMON_UP)
        return error_set(err, -ECONNREFUSED, "%s refuses the connection", address_text(address).text);
    *ret = peer;
    return 0;
}

int network_reply(Usec timeout, int result) {
    if (fault_hits_message(FAULT_LATE_REPLY, MESSAGE_LOOK))
        process_sleep(draw_between(0, timeout));
    return result;
}

static int serve(const Call *call, const char *manner, Error *err) {
    int r = call->serve(call, err);

    trace(call->from, "%s%s%s%s%s%s", manner, call->what, call->subject[0] ? " " : "", call->subject,
          r < 0 ? ": " : "", r < 0 ? err->text : "");
    return r;
}

static void arrive_late(void *subject, UNUSED uint64_t detail) {
    auto_free Call *call = subject;
    Error unheard;

    /* An engine's log can carry a request over a restart, but not to another disk or member. */
    if (!call->to || (call->to->disk == call->to_disk && call->to_disk->data.seat == call->to_seat))
        (void) serve(call, "LATE: ", &unheard);
}

static void send_late(const Call *call) {
    Usec delay = call->timeout + draw_between(0, call->longest_lag);
    Call *copy = NEW(Call);

    *copy = *call;
    copy->to_disk = call->to ? call->to->disk : NULL;
    copy->to_seat = call->to ? call->to->disk->data.seat : NULL;
    event_after(delay, arrive_late, copy, 0);
    world.disturbed_until = MAX(world.disturbed_until, world.now + delay);
}

int network_change(Call call, Error *err) {
    call.from = this_machine();
    call.from_address = call.from->address;
    call.decided_since = world.current->turn_began;

    fault_point();
    travel();
    if ((call.to && !machines_connect(call.from, call.to)) ||
        fault_hits_message(FAULT_LOST_REQUEST, MESSAGE_CHANGE))
        return network_silence(call.timeout, err);
    if (fault_hits_message(FAULT_LATE_REQUEST, call.removes ? MESSAGE_REMOVAL : MESSAGE_CHANGE)) {
        send_late(&call);
        return network_silence(call.timeout, err);
    }

    int r = serve(&call, "", err);

    /* As when a proxy or a library tries again: the sender hears only the second answer. */
    if (fault_hits_message(FAULT_REPEATED_REQUEST, MESSAGE_CHANGE)) {
        travel();
        r = serve(&call, "AGAIN: ", err);
    }
    fault_point();
    if (fault_hits_message(FAULT_LOST_REPLY, MESSAGE_CHANGE))
        return network_silence(call.timeout, err);
    return network_reply(call.timeout, r);
}

/* It lets a second's worth through at once. */
bool throttle_admits(Throttle *throttle, Requests *count) {
    if (throttle->per_second == 0)
        return true;

    Usec full_at = MAX(throttle->full_at, world.now) + SECOND / throttle->per_second;
    if (full_at > world.now + SECOND) {
        count->refused++;
        return false;
    }
    throttle->full_at = full_at;
    count->served++;
    return true;
}
