/* This instance's place in an Auto Scaling group, and its lifecycle hooks. Each call makes one try. */
#pragma once

#include "cloud/aws/client.h"

#define AWS_GROUP_TAG "aws:autoscaling:groupName"
#define AWS_HOOK_NAME_RULE "expected a lifecycle hook's name: at most 255 letters, digits and - _ /"

bool aws_hook_name_is_valid(const char *name);

/* Where Auto Scaling is taking this instance; it may not be there yet. */
typedef enum {
    TARGET_NONE, /* in no group, or not told yet */
    TARGET_IN_SERVICE,
    TARGET_WARM_POOL,
    TARGET_TERMINATED,
    TARGET_ASIDE, /* standby, detached, or a state that is new to us */
} AwsTarget;

/* Asks the metadata service only. */
int aws_target(Imds *imds, AwsTarget *ret, Error *err);

typedef struct GroupMember {
    char id[65], group[256], state[64];
} GroupMember;

DEFINE_LIST(GroupMembers, GroupMember, group_members_clear);
#define auto_group_members CLEANUP(group_members_clear)

/* Appends those of the instances that are in a group. */
int autoscaling_describe(Aws *aws, const StrList *ids, GroupMembers *out, Error *err);

/* -ESRCH, which may pass, when no group lists this instance. */
int autoscaling_describe_self(Aws *aws, GroupMember *ret, Error *err);

/* Start with the first three fields; the pointers are lent. */
typedef struct Hook {
    Aws *aws;
    const char *name;
    bool launching;
    GroupMember self; /* as last seen */
} Hook;

typedef enum {
    HOOK_HEARTBEAT,
    HOOK_CONTINUE,
    HOOK_ABANDON
} HookAnswer;

/* 1 when a pending action took the answer, 0 when the instance is past waiting at this hook. While an action
 * may yet appear, the error is one that may pass. */
int hook_answer(Hook *hook, HookAnswer answer, Error *err);

/* Whether an instance in `state`, bound for `target`, is at a launch or termination hook or has yet to reach
 * it. */
bool hook_is_ahead(bool launching, const char *state, AwsTarget target);
