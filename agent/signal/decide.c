#include "signal/decide.h"

#include "base/strings.h"

static const Condition *first_in_state(const VerdictFacts *facts, ConditionState state) {
    FOR_EACH (condition, facts)
        if (condition->state == state)
            return condition;
    return NULL;
}

VerdictDecision verdict_decide(const VerdictFacts *facts) {
    const Condition *failed = first_in_state(facts, CONDITION_FAILED);
    const Condition *open = first_in_state(facts, CONDITION_OPEN);
    VerdictDecision decision = { .action = VERDICT_FAILURE, .cause = failed ?: open };

    if (failed)
        STR_FORMAT(decision.reason, "%s: %s", failed->name, failed->detail);
    else if (!open) {
        /* Even after the deadline: whoever still listens should hear the truth. */
        decision.action = VERDICT_SUCCESS;
        STR_COPY(decision.reason, "ready");
    } else if (facts->overdue)
        STR_FORMAT(decision.reason, "%s: timed out after %s: %s", open->name,
                   duration_text(facts->timeout).text, open->detail);
    else {
        decision.action = VERDICT_WAIT;
        STR_FORMAT(decision.reason, "waiting for %s: %s", open->name, open->detail);
    }
    return decision;
}
