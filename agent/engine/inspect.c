#include "engine/inspect.h"

#include "base/memory.h"

#define REPLY_MAX (8 * MIB)

int inspect_get_access(Engine *engine, RosterSource *rosters, const Roster *roster, Access *ret, Error *err) {
    if (engine && engine->ops->inspection->own_access(engine, ret))
        return 0;
    access_clear(ret);
    return roster ? access_borrow(engine, rosters, roster, ret, err)
                  : error_set(err, -ENOKEY, "this node has none of the cluster's secrets");
}

/* What a request points into. */
typedef struct Call {
    const Question *question;
    MemberState *state;
    StrList headers;
    Buffer certificate;
    char *place;
} Call;

static HttpRequest describe_request(const Access *access, Call *call) {
    const Question *question = call->question;
    const Endpoint *to = &call->state->endpoint;
    uint64_t port = question->to_peer_port ? to->peer_port : to->client_port;
    HttpRequest request = access_request(question->to_peer_port ? &access->peer : &access->client,
                                         access->certified_name ?: to->address, port, question->path);

    request.connect_to = call->place = access->certified_name ? host_and_port(to->address, port) : NULL;

    /* etcd logs a warning for curl's own. */
    strlist_add(&call->headers, "Accept:");
    if (question->token_header && access->token)
        strlist_addf(&call->headers, "%s: %s", question->token_header, access->token);
    request.headers = &call->headers;
    request.method = question->body ? "POST" : "GET";
    request.body = question->body;
    request.body_size = question->body ? strlen(question->body) : 0;
    request.reply_limit = REPLY_MAX;
    request.ret_certificate = &call->certificate;
    return request;
}

static void take_answer(Call *call, HttpExchange *exchange) {
    MemberState *state = call->state;
    time_t expires =
        call->certificate.size ? certificate_expiry("", buffer_text(&call->certificate)).certificate : 0;

    if (state->reach == REACH_SILENT && exchange->result != -ETIMEDOUT && exchange->result != -EHOSTUNREACH)
        state->reach = exchange->result == -ECONNREFUSED ? REACH_ABSENT : REACH_LISTENS;
    if (exchange->reply.status == 200)
        call->question->read(&exchange->reply.body, state);
    if (expires > 0)
        state->certificate_expires = MIN(expires, state->certificate_expires ?: expires);

    free((char *) exchange->request.url);
    free(call->place);
    http_reply_clear(&exchange->reply);
    strlist_clear(&call->headers);
    buffer_clear(&call->certificate);
}

static void ask(const Question *questions, size_t question_count, const Access *access,
                MemberStates *states) {
    auto_free Call *calls = xcalloc(states->count * question_count, sizeof(Call));
    auto_free HttpExchange *exchanges = xcalloc(states->count * question_count, sizeof(HttpExchange));
    Http *http = http_new();
    size_t count = 0;

    FOR_EACH (state, states)
        for (const Question *question = questions; question < questions + question_count; question++) {
            if (question->to_peer_port ? access->is_outsider : !state->endpoint.client_port)
                continue;
            calls[count] = (Call){ question, state };
            exchanges[count].request = describe_request(access, &calls[count]);
            count++;
        }
    http_send_all(http, exchanges, count);
    for (size_t i = 0; i < count; i++)
        take_answer(&calls[i], &exchanges[i]);
    http_free(http);
}

void inspect_versions(const InspectOps *ops, const Access *access, MemberStates *states) {
    ask(ops->questions, 1, access, states);
}

static void ignore_reply(UNUSED const Buffer *reply, UNUSED MemberState *state) {
}

void inspect_members(const InspectOps *ops, const Access *access, MemberStates *states) {
    static const Question knock = { "/", .to_peer_port = true, .read = ignore_reply };
    size_t count = 0;

    while (ops && ops->questions[count].path)
        count++;
    if (ops)
        ask(ops->questions, count, access, states);
    if (ops && !access->is_outsider)
        return;

    /* An etcd that has had no quorum since its start answers on its peer port alone. */
    auto_states MemberStates silent = { 0 };
    FOR_EACH (state, states)
        if (state->reach == REACH_SILENT)
            *APPEND(&silent) = *state;
    ask(&knock, 1, &(Access){ 0 }, &silent);
    FOR_EACH (knocked, &silent)
        FOR_EACH (state, states)
            if (state->reach == REACH_SILENT && endpoint_equal(&state->endpoint, &knocked->endpoint))
                state->reach = knocked->reach;
}
