#include "io/dns.h"

#include <arpa/inet.h>
#include <resolv.h>

#include "base/memory.h"

enum {
    RECORD_COUNT_MAX = 256,
    SECONDS_PER_TRY = 2,
    SRV_PORT_OFFSET = 4,
    SRV_TARGET_OFFSET = 6
};

static bool parse_resolver(const char *text, struct sockaddr_in *ret) {
    const char *colon = strchr(text, ':');
    auto_free char *host = str_ndup(text, strcspn(text, ":"));
    uint64_t port = NS_DEFAULTPORT;

    if (colon && (!str_to_u64(colon + 1, &port) || port == 0 || port > UINT16_MAX))
        return false;
    *ret = (struct sockaddr_in){ .sin_family = AF_INET, .sin_port = htons((uint16_t) port) };
    return inet_pton(AF_INET, host, &ret->sin_addr) == 1;
}

bool dns_resolver_is_valid(const char *resolver) {
    return parse_resolver(resolver, &(struct sockaddr_in){ 0 });
}

/* The reply's size. Afresh each time, since resolv.conf changes while a machine boots. */
static int exchange(const char *resolver, const char *name, ns_type type, unsigned char *reply, Error *err) {
    struct __res_state state = { 0 };
    unsigned char query[NS_PACKETSZ];
    struct sockaddr_in server;

    if (resolver && !parse_resolver(resolver, &server))
        return error_permanent(err, -EINVAL, "%s is not a resolver's address", resolver);
    if (res_ninit(&state) < 0)
        return error_set(err, -EIO, "cannot read the resolver's settings");
    if (resolver) {
        state.nsaddr_list[0] = server;
        state.nscount = 1;
    }
    state.retrans = SECONDS_PER_TRY;
    state.retry = 2;

    int size =
        res_nmkquery(&state, ns_o_query, name, ns_c_in, (int) type, NULL, 0, NULL, query, sizeof(query));
    if (size >= 0)
        size = res_nsend(&state, query, size, reply, NS_MAXMSG);
    res_nclose(&state);
    return size < 0 ? error_set(err, -EAGAIN, "no resolver gave an answer") : size;
}

static bool add_address(const ns_rr *record, StrList *out) {
    bool is_ipv4 = ns_rr_type(*record) == ns_t_a;
    char text[INET6_ADDRSTRLEN];

    if (ns_rr_rdlen(*record) != (is_ipv4 ? NS_INADDRSZ : NS_IN6ADDRSZ) ||
        !inet_ntop(is_ipv4 ? AF_INET : AF_INET6, ns_rr_rdata(*record), text, sizeof(text)))
        return false;
    strlist_add(out, text);
    return true;
}

static bool add_service(const ns_msg *message, const ns_rr *record, StrList *out) {
    const unsigned char *data = ns_rr_rdata(*record);
    char target[NS_MAXDNAME];

    if (ns_rr_rdlen(*record) <= SRV_TARGET_OFFSET ||
        dn_expand(ns_msg_base(*message), ns_msg_end(*message), data + SRV_TARGET_OFFSET, target,
                  sizeof(target)) < 0)
        return false;

    /* The root as the target says that nobody offers the service. */
    if (target[0])
        strlist_addf(out, "%s:%u", target, ns_get16(data + SRV_PORT_OFFSET));
    return true;
}

static int read_reply(const unsigned char *reply, int size, ns_type type, StrList *out, Error *err) {
    bool found = false;
    ns_msg message;

    if (ns_initparse(reply, size, &message) < 0 || ns_msg_getflag(message, ns_f_tc))
        return error_set(err, -EBADMSG, "the answer is malformed");

    int code = ns_msg_getflag(message, ns_f_rcode), count = ns_msg_count(message, ns_s_an);
    if (code != ns_r_noerror && code != ns_r_nxdomain)
        return error_set(err, -EAGAIN, "the resolver answered with error %d", code);
    if (count > RECORD_COUNT_MAX)
        return error_set(err, -E2BIG, "the answer has more than %d records", RECORD_COUNT_MAX);

    for (int i = 0; i < count; i++) {
        ns_rr record;
        if (ns_parserr(&message, ns_s_an, i, &record) < 0)
            return error_set(err, -EBADMSG, "the answer is malformed");
        if (ns_rr_type(record) != type)
            continue;
        if (!(type == ns_t_srv ? add_service(&message, &record, out) : add_address(&record, out)))
            return error_set(err, -EBADMSG, "the answer is malformed");
        found = true;
    }

    /* A referral, or an alias that the server did not follow, proves nothing. */
    bool complete = ns_msg_getflag(message, ns_f_ra) || (ns_msg_getflag(message, ns_f_aa) && count == 0);
    return found || complete ? 0 : error_set(err, -EAGAIN, "the resolver does not look this name up");
}

int dns_look_up(const char *resolver, const char *name, DnsType type, StrList *out, Error *err) {
    static const ns_type types[] = { [DNS_IPV4] = ns_t_a, [DNS_IPV6] = ns_t_aaaa, [DNS_SERVICE] = ns_t_srv };
    auto_free unsigned char *reply = xcalloc(NS_MAXMSG, 1);

    int r = exchange(resolver, name, types[type], reply, err);
    if (r >= 0)
        r = read_reply(reply, r, types[type], out, err);
    return r < 0 ? error_wrap(err, r, "looking up %s", name) : 0;
}
