/* Type=cloudformation: SignalResource, for a CreationPolicy or a rolling update. */
#include "base/log.h"
#include "base/memory.h"
#include "cloud/aws/tags.h"
#include "signal/types.h"

typedef struct Target {
    Aws *aws;
    char *unique_id, *stack, *resource; /* each NULL until it is found */
} Target;

static void target_free(void *state) {
    Target *target = state;

    aws_free(target->aws);
    free(target->unique_id);
    free(target->stack);
    free(target->resource);
    free(target);
}

/* NULL unless it is well formed. A placeholder that a template left in, say, is then reported through the
 * stack that the tags name. */
static const char *given_stack(const SignalConfig *signal) {
    return signal->stack && str_only(signal->stack, LETTERS DIGITS "-:/") ? signal->stack : NULL;
}

static const char *given_resource(const SignalConfig *signal) {
    return signal->resource && str_only(signal->resource, LETTERS DIGITS) ? signal->resource : NULL;
}

static int cloudformation_check(const SignalConfig *signal, const Config *config, Error *err) {
    if (signal->stack && !given_stack(signal))
        return section_error(signal->source, "Stack", err, "Stack=: expected a stack's name or ARN");
    if (signal->resource && !given_resource(signal))
        return section_error(signal->source, "Resource", err,
                             "Resource=: expected a logical id of the template, in letters and digits");
    if (str_eq(config->node.platform, "none") && !(signal->stack && signal->resource))
        return section_error(signal->source, "Type", err,
                             "with Platform=none, Type=cloudformation needs Stack= and Resource=");
    return 0;
}

/* CloudFormation counts signals by instance id, whatever Id= calls the node. */
static int find_unique_id(Target *target, const Verdict *verdict, Error *err) {
    const char *id = verdict->node;

    int r = aws_imds(target->aws) ? aws_instance_id(target->aws, &id, err) : 0;
    target->unique_id = r < 0 ? NULL : str_dup(id);
    return r;
}

static int find_stack(Target *target, const Sender *sender, Error *err) {
    /* The id, because a deleted stack's name can be used again. */
    const StrList *keys = STRLIST("aws:cloudformation:stack-id", "aws:cloudformation:logical-id");
    const char *stack = given_stack(sender->signal), *resource = given_resource(sender->signal);
    auto_strlist StrList tags = { 0 };

    if (!stack || !resource) {
        int r = aws_imds(target->aws) ? aws_own_tags(target->aws, target->unique_id, keys, &tags, err)
                                      : error_permanent(err, -ENODATA, "this machine is not an EC2 instance");
        if (r < 0)
            return error_wrap(err, r, "cannot find the stack without Stack= and Resource=");
    }
    target->stack = str_dup(stack ?: tags.items[0]);
    target->resource = str_dup(resource ?: tags.items[1]);
    return 0;
}

/* Every refusal has the one code, so the words must tell. Nobody waits for an instance that a group adds
 * later, and a signal whose reply was lost is there already. */
static bool needs_no_signal(const AwsReply *reply) {
    return str_eq(reply->code, "ValidationError") &&
           (strstr(reply->message, "cannot be signaled") || strstr(reply->message, "already exists"));
}

static int cloudformation_send(Sender *sender, const Verdict *verdict, Error *err) {
    Target *target = sender->state = sender->state ?: NEW(Target);
    auto_aws_reply AwsReply reply = { 0 };

    target->aws = target->aws ?: aws_new(sender->config, sender->node);
    int r = target->unique_id ? 0 : find_unique_id(target, verdict, err);
    if (r >= 0 && !target->stack)
        r = find_stack(target, sender, err);
    if (r < 0)
        return r;

    const AwsQuery query = {
        .action = "cloudformation:SignalResource",
        .resource = target->stack,
        .parameters = STRLIST("StackName", target->stack, "LogicalResourceId", target->resource, "UniqueId",
                              target->unique_id, "Status", verdict->success ? "SUCCESS" : "FAILURE"),
    };
    r = aws_query(target->aws, &query, &reply, err);
    if (needs_no_signal(&reply)) {
        log_info("CloudFormation needs no signal: %s", reply.message);
        return 0;
    }
    return r;
}

const SignalOps signal_cloudformation = {
    .type = "cloudformation",
    .optional_keys = "Stack Resource",
    .weight = SIGNAL_COUNTS,
    .check = cloudformation_check,
    .send = cloudformation_send,
    .free_state = target_free,
};
