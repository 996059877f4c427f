/* Type=lifecycle-hook: the launch hook of an Auto Scaling group. */
#include "base/log.h"
#include "base/memory.h"
#include "cloud/aws/autoscaling.h"
#include "cloud/aws/config.h"
#include "cloud/aws/in_service.h"
#include "signal/types.h"

#define HEARTBEAT_EVERY (10 * SECOND) /* a third of the shortest time-out that a hook can have */
#define WARM_POLL (5 * SECOND)

typedef struct Launch {
    Hook hook;
    AwsTarget last_target;
    bool settled; /* nothing waits on the way to `last_target` */
    Usec looked_at;
} Launch;

static void launch_free(void *state) {
    Launch *launch = state;

    aws_free(launch->hook.aws);
    free(launch);
}

static int lifecycle_check(const SignalConfig *signal, const Config *config, Error *err) {
    if (!aws_hook_name_is_valid(signal->hook))
        return section_error(signal->source, "Hook", err, "Hook=: " AWS_HOOK_NAME_RULE);
    if (str_eq(signal->hook, aws_config(config)->termination_hook))
        return section_error(signal->source, "Hook", err,
                             "Hook= names the launch hook, so it cannot be the same as TerminationHook=");
    return 0;
}

/* Every change of target may bring a new action. */
static int read_target(Sender *sender, Launch **ret, Error *err) {
    Launch *launch = *ret = sender->state = sender->state ?: NEW(Launch);
    AwsTarget target = TARGET_NONE;

    if (!launch->hook.aws)
        launch->hook =
            (Hook){ aws_new(sender->config, sender->node), sender->signal->hook, .launching = true };
    if (!aws_imds(launch->hook.aws))
        return error_permanent(err, -ENODATA, "this machine is not an EC2 instance");

    int r = aws_target(aws_imds(launch->hook.aws), &target, err);
    if (r < 0)
        return r;
    launch->settled &= target == launch->last_target;
    launch->last_target = target;
    launch->looked_at = clock_now();
    return 0;
}

static int lifecycle_send(Sender *sender, const Verdict *verdict, Error *err) {
    Launch *launch = NULL;

    int r = read_target(sender, &launch, err);
    if (r >= 0)
        r = hook_answer(&launch->hook, verdict->success ? HOOK_CONTINUE : HOOK_ABANDON, err);
    if (r < 0)
        return r;

    const char *state = launch->hook.self.state;
    if (r == 0 && verdict->success && strstr(state, "Terminat"))
        return error_permanent(err, -ETIME, "Auto Scaling has stopped waiting: the instance is %s", state);
    if (r == 0)
        log_info("the hook %s needs no answer: the instance is %s", launch->hook.name, state);
    launch->settled = true;
    return 0;
}

/* Only on sight of the pool's own wait: the same call would also let an unready instance into service. */
static int enter_warm_pool(Launch *launch, Error *err) {
    Hook *hook = &launch->hook;

    int r = autoscaling_describe_self(hook->aws, &hook->self, err);
    if (r < 0)
        return r;
    if (!str_eq(hook->self.state, "Warmed:Pending:Wait"))
        return hook_is_ahead(true, hook->self.state, TARGET_WARM_POOL)
                   ? error_set(err, -EAGAIN, "the instance is still %s", hook->self.state)
                   : 0;

    r = hook_answer(hook, HOOK_CONTINUE, err);
    if (r > 0)
        log_info("answered the hook %s for the warm pool", hook->name);
    return r;
}

static int lifecycle_hold(Sender *sender, Usec *ret_pause, Error *err) {
    Launch *launch = NULL;

    int r = read_target(sender, &launch, err);
    if (r < 0)
        return r;

    bool warm = launch->last_target == TARGET_WARM_POOL;
    *ret_pause = warm ? WARM_POLL : HEARTBEAT_EVERY;
    if (launch->settled || launch->last_target == TARGET_NONE)
        return 0;

    r = warm ? enter_warm_pool(launch, err) : hook_answer(&launch->hook, HOOK_HEARTBEAT, err);
    launch->settled = warm ? r >= 0 : r == 0;
    return MIN(r, 0);
}

static int lifecycle_asks_again(Sender *sender, Error *err) {
    Launch *launch = sender->state;
    Usec since = in_service_since();

    /* A run that began after this step's last look may follow a standby that it has missed. */
    if (launch && since > launch->looked_at)
        launch->settled = false;
    if (launch && since && launch->settled && launch->last_target == TARGET_IN_SERVICE)
        return 0;

    int r = read_target(sender, &launch, err);
    if (r < 0 || launch->settled || launch->last_target != TARGET_IN_SERVICE)
        return r;

    r = autoscaling_describe_self(launch->hook.aws, &launch->hook.self, err);
    if (r < 0 && r != -ESRCH)
        return r;
    launch->settled = r < 0 || !hook_is_ahead(true, launch->hook.self.state, TARGET_IN_SERVICE);
    return !launch->settled;
}

const SignalOps signal_lifecycle_hook = {
    .type = "lifecycle-hook",
    .required_keys = "Hook",
    .weight = SIGNAL_ADMITS,
    .platform = "aws",
    .platform_title = "AWS",
    .check = lifecycle_check,
    .send = lifecycle_send,
    .hold = lifecycle_hold,
    .asks_again = lifecycle_asks_again,
    .free_state = launch_free,
};
