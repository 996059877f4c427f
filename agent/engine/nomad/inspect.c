#include "engine/nomad/inspect.h"

#include "engine/nomad/keys.h"

enum {
    RELEASES_APART_MAX = 2,
    RELEASES_OF_NOMAD_1 = 12 /* 2.0 came after 1.11 */
};

static void read_self(const Buffer *reply, MemberState *state) {
    auto_json json_object *self = NULL;

    (void) json_parse_buffer(reply, &self, &(Error){ 0 });
    json_object *tags = json_get_object(json_get_object(self, "member"), "Tags");
    json_object *stats = json_get_object(self, "stats"), *raft = json_get_object(stats, "raft");
    if (!str_eq(json_get_string(tags, "id"), state->id)) {
        state->reach = REACH_ABSENT;
        return;
    }

    auto_free char *vote = str_printf("{Suffrage:Voter ID:%s ", state->id);
    bool has_leader = !str_empty(json_get_string(json_get_object(stats, "nomad"), "leader_addr"));
    state->reach = has_leader ? REACH_SERVES : REACH_NO_LEADER;
    state->role =
        strstr(json_get_string(raft, "latest_configuration") ?: "", vote) ? ROLE_VOTER : ROLE_LEARNER;
    state->leads = str_eq(json_get_string(raft, "state"), "Leader");
    STR_COPY(state->version, json_get_string(tags, "build"));
    (void) str_to_u64(json_get_string(raft, "applied_index"), &state->index);
}

static const Question questions[] = {
    { "/v1/agent/self", .token_header = "X-Nomad-Token", .read = read_self },
    { 0 },
};

static bool own_access(Engine *engine, Access *ret) {
    Nomad *nomad = as_nomad(engine);

    if (nomad->tls) {
        ret->client = (HttpTls){ nomad->files.ca, nomad->files.certificate, nomad->files.key };
        ret->certified_name = nomad_certified_name(nomad, "server");
    }
    ret->token = str_dup(nomad_token(nomad));
    return !nomad->server || nomad->token;
}

static const char *binary(const Config *config) {
    return nomad_config(config)->binary;
}

static int release_of(Version version) {
    return (int) (version.minor + (version.major > 1 ? RELEASES_OF_NOMAD_1 : 0));
}

static int judge_versions(const VersionFacts *f, Error *err) {
    const Witness *oldest = NULL;
    int mine = release_of(f->installed);

    FOR_EACH (witness, &f->witnesses) {
        int other = release_of(witness->version);
        if (MAX(f->installed.major, witness->version.major) > 2)
            continue;
        if (witness->is_own && mine < other)
            return version_refuse("Nomad", f->installed, witness, err,
                                  "Nomad cannot be downgraded: install %u.%u again", witness->version.major,
                                  witness->version.minor);
        if (!witness->is_own && (!oldest || other < release_of(oldest->version)))
            oldest = witness;
    }
    if (oldest && mine < release_of(oldest->version) && !f->has_data)
        return version_refuse("Nomad", f->installed, oldest, err,
                              "No server is older than that, and Nomad cannot be downgraded: install %u.%u",
                              oldest->version.major, oldest->version.minor);
    if (oldest && mine > release_of(oldest->version) + RELEASES_APART_MAX)
        return version_refuse("Nomad", f->installed, oldest, err,
                              "Servers may be two releases apart at most: first bring every server to one "
                              "in between");
    return 0;
}

const InspectOps nomad_inspection = { questions, own_access, binary, NULL, judge_versions };
