#include "cloud/aws/autoscaling.h"

#include "base/memory.h"
#include "cloud/aws/listing.h"

enum {
    IDS_PER_CALL = 50
};

bool aws_hook_name_is_valid(const char *name) {
    return str_only(name, LETTERS DIGITS "-_/") && strlen(name) <= 255;
}

static int read_target(Imds *imds, bool twice, AwsTarget *ret, Error *err) {
    auto_buffer Buffer text = { 0 };

    int r = imds_get(imds, "meta-data/autoscaling/target-lifecycle-state", twice, &text, err);
    if (r < 0 && r != -ENOENT)
        return r;

    auto_free char *state = str_trim(buffer_take(&text));
    if (r == -ENOENT)
        *ret = TARGET_NONE;
    else if (str_eq(state, "InService"))
        *ret = TARGET_IN_SERVICE;
    else if (str_eq(state, "Terminated"))
        *ret = TARGET_TERMINATED;
    else
        *ret = str_after(state, "Warmed:") ? TARGET_WARM_POOL : TARGET_ASIDE;
    return 0;
}

/* A state that is new to us may be a known one, cut short. */
int aws_target(Imds *imds, AwsTarget *ret, Error *err) {
    int r = read_target(imds, false, ret, err);

    return r >= 0 && *ret == TARGET_ASIDE ? read_target(imds, true, ret, err) : r;
}

static int visit_member(const Xml *item, void *context, UNUSED Error *err) {
    GroupMember *member = APPEND((GroupMembers *) context);

    STR_COPY(member->id, xml_text(item, "InstanceId"));
    STR_COPY(member->group, xml_text(item, "AutoScalingGroupName"));
    STR_COPY(member->state, xml_text(item, "LifecycleState"));
    return 0;
}

int autoscaling_describe(Aws *aws, const StrList *ids, GroupMembers *out, Error *err) {
    for (size_t first = 0; first < ids->count; first += IDS_PER_CALL) {
        auto_strlist StrList parameters = { 0 };

        for (size_t i = 0; i < IDS_PER_CALL && first + i < ids->count; i++) {
            strlist_addf(&parameters, "InstanceIds.member.%zu", i + 1);
            strlist_add(&parameters, ids->items[first + i]);
        }
        const AwsListing listing = {
            .query = { "autoscaling:DescribeAutoScalingInstances", ids->items[first], &parameters },
            .list = "DescribeAutoScalingInstancesResult/AutoScalingInstances",
            .token = "DescribeAutoScalingInstancesResult/NextToken",
            .visit = visit_member,
            .context = out,
        };
        int r = aws_list(aws, listing, err);
        if (r < 0)
            return r;
    }
    return 0;
}

int autoscaling_describe_self(Aws *aws, GroupMember *ret, Error *err) {
    auto_group_members GroupMembers members = { 0 };
    const char *id = NULL;

    int r = aws_instance_id(aws, &id, err);
    if (r >= 0)
        r = autoscaling_describe(aws, STRLIST(id), &members, err);
    if (r < 0)
        return r;

    FOR_EACH (member, &members)
        if (str_eq(member->id, id) && member->group[0]) {
            *ret = *member;
            return 0;
        }
    return error_set(err, -ESRCH, "no Auto Scaling group lists %s", id);
}

/* The state lags behind the target, so the state that the instance comes from counts as "not there yet". */
bool hook_is_ahead(bool launching, const char *state, AwsTarget target) {
    bool warm = str_after(state, "Warmed:"), ending = strstr(state, "Terminat");
    bool waiting = str_ends_with(state, ":Wait") || str_ends_with(state, "Pending") ||
                   str_ends_with(state, "Terminating");

    if (launching && target == TARGET_WARM_POOL)
        return waiting && !ending;
    if (launching)
        return !ending && (target == TARGET_NONE || target == TARGET_IN_SERVICE) &&
               (waiting || warm || str_eq(state, "Standby"));
    if (target == TARGET_WARM_POOL)
        return waiting || !warm;
    return ending ? waiting : target == TARGET_TERMINATED;
}

static int call_hook(const Hook *hook, HookAnswer answer, AwsReply *reply, Error *err) {
    const bool heartbeat = answer == HOOK_HEARTBEAT;
    const AwsQuery query = {
        .action =
            heartbeat ? "autoscaling:RecordLifecycleActionHeartbeat" : "autoscaling:CompleteLifecycleAction",
        .resource = hook->self.group,
        .parameters = STRLIST("AutoScalingGroupName", hook->self.group, "LifecycleHookName", hook->name,
                              "InstanceId", hook->self.id, heartbeat ? NULL : "LifecycleActionResult",
                              answer == HOOK_ABANDON ? "ABANDON" : "CONTINUE"),
    };

    return aws_query(hook->aws, &query, reply, err);
}

/* AWS says the same for "too early", "answered already" and "no such hook"; the instance's state tells. */
static int explain_refusal(Hook *hook, Error *err) {
    AwsTarget target = TARGET_NONE;

    int listed = autoscaling_describe_self(hook->aws, &hook->self, err);
    if (listed < 0 && (listed != -ESRCH || hook->launching))
        return listed;
    if (listed < 0)
        return 0;

    int r = aws_target(aws_imds(hook->aws), &target, err);
    if (r < 0 || !hook_is_ahead(hook->launching, hook->self.state, target))
        return r;
    return error_set(err, -EAGAIN,
                     "the instance is %s, and no action waits at a hook named %s in group %s yet",
                     hook->self.state, hook->name, hook->self.group);
}

int hook_answer(Hook *hook, HookAnswer answer, Error *err) {
    auto_aws_reply AwsReply reply = { 0 };

    int r = hook->self.group[0] ? 0 : autoscaling_describe_self(hook->aws, &hook->self, err);
    if (r < 0)
        return r == -ESRCH && !hook->launching ? 0 : r;

    r = call_hook(hook, answer, &reply, err);
    if (r >= 0)
        return 1;
    return str_eq(reply.code, "ValidationError") ? explain_refusal(hook, err) : r;
}
