#include "cloud/aws/fleet.h"

#include "base/memory.h"
#include "cloud/aws/autoscaling.h"
#include "cloud/aws/config.h"
#include "cloud/aws/in_service.h"
#include "cloud/aws/instances.h"
#include "cloud/aws/tags.h"

typedef struct AwsFleet {
    Fleet fleet;
    Aws *aws;
    Imds imds;
    Hook termination;
    char group[256]; /* as last found */
    bool life_cycle_known, on_demand;
} AwsFleet;

static Fleet *open_fleet(const Config *config, const Node *node) {
    AwsFleet *self = NEW(AwsFleet);
    Aws *aws = aws_new(config, node);

    *self = (AwsFleet){
        .fleet = { &fleet_aws, node->account },
        .aws = aws,
        .imds = { config },
        .termination = { .aws = aws, .name = aws_config(config)->termination_hook },
    };
    return &self->fleet;
}

static void close_fleet(Fleet *fleet) {
    AwsFleet *self = (AwsFleet *) fleet;

    aws_free(self->aws);
    imds_clear(&self->imds);
    free(self);
}

/* A dead instance cannot answer its termination hook, and EC2 shows it as it was until the hook times out. */
static int look_up(Fleet *fleet, Vms *vms, Error *err) {
    AwsFleet *self = (AwsFleet *) fleet;
    auto_group_members GroupMembers members = { 0 };
    auto_strlist StrList grouped = { 0 };

    int r = ec2_look_up(self->aws, vms, &grouped, err);
    if (r >= 0) /* EC2's answer stands if this fails */
        (void) autoscaling_describe(self->aws, &grouped, &members, err);
    FOR_EACH (member, &members)
        FOR_EACH (vm, vms)
            if (str_eq(vm->id, member->id) &&
                STR_IN(member->state, "Terminating:Wait", "Terminating:Proceed"))
                vm->state = VM_ENDING;
    return r;
}

/* EC2 shows an instance of a warm pool like any other of its group. A role that may not ask which ones
 * they are takes them for peers, which is the safe side. */
static int set_warm_pool_aside(AwsFleet *self, const StrList *grouped, Vms *vms, Error *err) {
    auto_group_members GroupMembers members = { 0 };

    int r = autoscaling_describe(self->aws, grouped, &members, err);
    FOR_EACH (member, &members)
        FOR_EACH (vm, vms)
            if (str_eq(vm->id, member->id) && str_after(member->state, "Warmed:"))
                vm->state = VM_STOPPED;
    return r == -EACCES ? 0 : r;
}

/* A listing that has not caught up with this VM may be missing others too. */
static int check_freshness(AwsFleet *self, const Vms *listed, const char *key, const char *value,
                           Error *err) {
    auto_strlist StrList own = { 0 };
    const char *own_id = NULL;

    int r = aws_instance_id(self->aws, &own_id, err);
    if (r < 0)
        return r;
    FOR_EACH (vm, listed)
        if (str_eq(vm->id, own_id))
            return 0;

    if (!str_eq(key, AWS_GROUP_TAG) || !str_eq(value, self->group)) {
        r = ec2_tags(self->aws, own_id, STRLIST(key), &own, err);
        if (r < 0 || !str_eq(own.items[0], value))
            return r == -ESRCH ? 0 : r;
    }
    return error_set(err, -EAGAIN, "EC2's listing does not show this VM yet");
}

static int discover_tagged(AwsFleet *self, const char *key, const char *value, Vms *out, Error *err) {
    auto_strlist StrList grouped = { 0 };

    int r = ec2_list_tagged(self->aws, key, value, out, &grouped, err);
    if (r >= 0)
        r = check_freshness(self, out, key, value, err);
    return r < 0 ? r : set_warm_pool_aside(self, &grouped, out, err);
}

/* Auto Scaling knows first. The tag serves a role that may only ask EC2. */
static int find_own_group(AwsFleet *self, Error *err) {
    auto_strlist StrList tags = { 0 };
    GroupMember own = { 0 };
    AwsTarget target = TARGET_NONE;
    const char *id = NULL;

    int r = autoscaling_describe_self(self->aws, &own, err);
    if (r == -EACCES && (r = aws_instance_id(self->aws, &id, err)) >= 0)
        r = aws_own_tags(self->aws, id, STRLIST(AWS_GROUP_TAG), &tags, err);
    if (r >= 0)
        STR_COPY(self->group, tags.count > 0 ? tags.items[0] : own.group);
    if (r != -ESRCH)
        return r;

    /* An instance with a target state is in a group, and the API lags. */
    const Error unlisted = *err;
    r = aws_target(&self->imds, &target, err);
    return r < 0 ? r
                 : error_set(err, target == TARGET_NONE || target == TARGET_ASIDE ? -ESRCH : -EAGAIN, "%s",
                             unlisted.text);
}

static int discover(Fleet *fleet, const char *tag, Vms *out, Error *err) {
    AwsFleet *self = (AwsFleet *) fleet;

    if (tag) {
        auto_free char *key = str_ndup(tag, strcspn(tag, "="));
        return discover_tagged(self, key, str_after(tag + strlen(key), "=") ?: "", out, err);
    }

    int r = find_own_group(self, err);
    return r < 0 ? r : discover_tagged(self, AWS_GROUP_TAG, self->group, out, err);
}

static int spot_notice(Imds *imds, Error *err) {
    auto_buffer Buffer text = { 0 };
    auto_json json_object *notice = NULL;

    int r = imds_get(imds, "meta-data/spot/instance-action", false, &text, err);
    if (r < 0)
        return r == -ENOENT ? 0 : r;
    if (json_parse_buffer(&text, &notice, err) < 0)
        return error_set(err, -EBADMSG, "metadata service: the Spot notice is not JSON");
    return str_eq(json_get_string(notice, "action"), "terminate");
}

/* Only a clear answer spares the look for a Spot notice. */
static bool is_on_demand(AwsFleet *self) {
    auto_buffer Buffer text = { 0 };

    if (!self->life_cycle_known) {
        int r = imds_get(&self->imds, "meta-data/instance-life-cycle", true, &text, &(Error){ 0 });
        self->life_cycle_known = r >= 0 || r == -ENOENT;
        self->on_demand = str_eq(buffer_text(&text), "on-demand");
    }
    return self->on_demand;
}

static int notice(Fleet *fleet, Error *err) {
    AwsFleet *self = (AwsFleet *) fleet;
    AwsTarget target = TARGET_NONE;

    int r = aws_target(&self->imds, &target, err);
    if (r < 0)
        return r;

    if (aws_has_launch_hook(self->imds.config))
        in_service_note(target == TARGET_IN_SERVICE);
    if (target == TARGET_TERMINATED || target == TARGET_WARM_POOL)
        return 1;
    return is_on_demand(self) ? 0 : spot_notice(&self->imds, err);
}

static int answer_termination(Fleet *fleet, HookAnswer answer, Error *err) {
    AwsFleet *self = (AwsFleet *) fleet;

    int r = self->termination.name ? hook_answer(&self->termination, answer, err) : 0;
    return MIN(r, 0);
}

static int hold(Fleet *fleet, Error *err) {
    return answer_termination(fleet, HOOK_HEARTBEAT, err);
}

static int release(Fleet *fleet, Error *err) {
    return answer_termination(fleet, HOOK_CONTINUE, err);
}

const FleetOps fleet_aws = {
    .open = open_fleet,
    .close = close_fleet,
    .look_up = look_up,
    .discover = discover,
    .notice = notice,
    .hold = hold,
    .release = release,
};
