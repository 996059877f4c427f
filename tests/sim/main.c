/* Runs schedules in child processes, which takes care of both a crash and the memory that killed steps leave
 * behind. A schedule that fails is run again with its trace. */
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "schedule.h"

#define USAGE                                                                                                \
    "usage: simulate explore ENGINE [COUNT [FIRST-SEED]]   COUNT schedules; $MUSTER_SIM_SCHEDULES "          \
    "overrides it\n"                                                                                         \
    "       simulate survey ENGINE COUNT [FIRST-SEED]      the same, listing every failure without its "     \
    "trace\n"                                                                                                \
    "       simulate replay ENGINE SEED...                 with the trace\n"                                 \
    "       simulate catch ENGINE COUNT PROMISE CONTROL    finds a schedule that breaks it, but not in "     \
    "CONTROL\n"                                                                                              \
    "       simulate scale ENGINE [SEED]\n"

enum {
    SCHEDULES_IN_A_CHILD = 100,
    SECONDS_FOR_A_CHILD = 300,
    ALL_READY_PERCENT_MIN = 78
};

static const Model *const models[] = { &etcd_model, &swarm_model, &nomad_model, &kubernetes_model };

/* Shared with the children. */
static struct {
    Tally tally;
    uint64_t seed; /* being run */
    char promise[16], detail[ERROR_TEXT_MAX];
} * report;

void violation(const char *promise, const char *format, ...) {
    va_list args;

    va_start(args, format);
    STR_COPY(report->detail, str_vprintf(format, args));
    va_end(args);
    STR_COPY(report->promise, promise);
    trace(NULL, "BROKEN: %s: %s", promise, report->detail);
    exit(EXIT_FAILURE);
}

static bool run_in_child(const Model *model, uint64_t first, uint64_t count, bool tracing) {
    int status = 0;

    (void) fflush(stdout);
    pid_t child = fork();
    if (child == 0) {
        (void) alarm(SECONDS_FOR_A_CHILD);
        if (tracing)
            (void) setvbuf(stdout, NULL, _IOLBF, 0);
        for (report->seed = first; report->seed < first + count; report->seed++)
            schedule_run(model, report->seed, tracing, &report->tally);
        exit(EXIT_SUCCESS);
    }
    if (child < 0 || waitpid(child, &status, 0) < 0)
        abort();
    if (WIFSIGNALED(status)) {
        STR_COPY(report->promise, "crash");
        STR_COPY(report->detail, strsignal(WTERMSIG(status)));
    }
    return status == 0;
}

/* False at the first that fails, which `report` then describes. */
static bool run_seeds(const Model *model, uint64_t first, uint64_t end) {
    for (; first < end; first += SCHEDULES_IN_A_CHILD)
        if (!run_in_child(model, first, MIN(SCHEDULES_IN_A_CHILD, end - first), false))
            return false;
    return true;
}

static void print_failure(const Model *model) {
    printf("%s seed %" PRIu64 ": %s: %s\n", model->engine->type, report->seed, report->promise,
           report->detail);
}

/* Also proves that the seed alone decides what happens. */
static bool replay_failure(const Model *model) {
    auto_free char *detail = str_dup(report->detail);

    if (run_in_child(model, report->seed, 1, true) || !str_eq(detail, report->detail)) {
        printf("the failure did not come again: %s\n", detail);
        return false;
    }
    print_failure(model);
    return true;
}

static bool print_tally(const Model *model, uint64_t count) {
    const Tally *tally = &report->tally;
    bool complete = true;

    printf("%s: %" PRIu64 " schedules, %" PRIu64 " steps, %" PRIu64 " simulated hours\n"
           "ended all ready: %" PRIu64 "; with a node that failed: %" PRIu64
           "; with the cluster lost: %" PRIu64 "; with damage that needs an operator: %" PRIu64 "\n",
           model->engine->type, count, tally->steps, tally->time / HOUR, tally->outcomes[OUTCOME_ALL_READY],
           tally->outcomes[OUTCOME_SOME_FAILED], tally->outcomes[OUTCOME_LOST],
           tally->outcomes[OUTCOME_DAMAGED]);
    for (Fault fault = 0; fault < FAULT_KINDS; fault++) {
        printf("%9" PRIu64 " %s\n", tally->faults[fault], fault_name(fault));
        complete &= tally->faults[fault] > 0;
    }
    if (!complete)
        printf("too few schedules: some kind of fault never happened\n");

    bool within_limits = tally->outcomes[OUTCOME_ALL_READY] * 100 >= count * ALL_READY_PERCENT_MIN;
    for (Excuse excuse = 0; excuse < EXCUSE_KINDS; excuse++) {
        uint64_t cap = count * excuse_cap(excuse) / 10000;
        printf("%9" PRIu64 " excused, of at most %" PRIu64 ": %s\n", tally->excuses[excuse], cap,
               excuse_name(excuse));
        within_limits &= tally->excuses[excuse] <= cap;
    }
    if (!within_limits)
        printf("an excuse is needed too often, or under %d%% of the schedules ended all ready\n",
               ALL_READY_PERCENT_MIN);
    return complete && within_limits;
}

static uint64_t number(const char *text, uint64_t fallback) {
    if (text && (!str_to_u64(text, &fallback) || fallback > UINT32_MAX)) {
        (void) fprintf(stderr, "simulate: '%s' is not a number below 2^32\n", text);
        exit(2);
    }
    return fallback;
}

static bool explore(const Model *model, char **arguments) {
    uint64_t total = number(getenv("MUSTER_SIM_SCHEDULES"), 0);
    uint64_t first = number(arguments[0] && arguments[1] ? arguments[1] : getenv("MUSTER_SIM_FIRST_SEED"), 1);
    uint64_t count = total ? (total + ELEMENTS(models) - 1) / ELEMENTS(models) : number(arguments[0], 1000);

    printf("%s: seeds %" PRIu64 " to %" PRIu64 "\n", model->engine->type, first, first + count - 1);
    if (run_seeds(model, first, first + count))
        return print_tally(model, count);
    (void) replay_failure(model);
    return false;
}

static bool survey(const Model *model, char **arguments) {
    uint64_t count = number(arguments[0], 1000), first = number(arguments[0] ? arguments[1] : NULL, 1);
    uint64_t failures = 0;

    for (uint64_t next = first; !run_seeds(model, next, first + count); next = report->seed + 1, failures++)
        print_failure(model);
    if (count > 1)
        (void) print_tally(model, count);
    printf("%" PRIu64 " of %" PRIu64 " schedules failed\n", failures, count);
    return failures == 0;
}

static bool replay(const Model *model, char **arguments) {
    for (; *arguments; arguments++)
        if (!run_in_child(model, number(*arguments, 0), 1, true)) {
            print_failure(model);
            return false;
        }
    return true;
}

/* Shows that the failure is the missing rule's doing. */
static bool passes_with_the_rule(const Model *model, const char *control) {
    auto_free char *seed = str_printf("%" PRIu64, report->seed);
    int status = -1;

    (void) fflush(stdout);
    pid_t child = fork();
    if (child == 0) {
        (void) execl(control, control, "survey", model->engine->type, "1", seed, NULL);
        _exit(EXIT_FAILURE);
    }
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

static bool catch (const Model *model, char **arguments) {
    uint64_t end = 1 + number(arguments[0], 0);

    if (!arguments[0] || !arguments[1] || !arguments[2]) {
        (void) fputs(USAGE, stderr);
        return false;
    }
    for (uint64_t next = 1; !run_seeds(model, next, end); next = report->seed + 1)
        if (str_eq(arguments[1], report->promise))
            return replay_failure(model) && passes_with_the_rule(model, arguments[2]);
    printf("not caught in %" PRIu64 " schedules\n", end - 1);
    return false;
}

static void explain_exit(void) {
    if (report->promise[0])
        printf("%s: %s\n", report->promise, report->detail);
}

static bool scale(const Model *model, char **arguments) {
    if (!model->engine->has_workers) {
        printf("%s has no workers\n", model->engine->type);
        return false;
    }
    (void) atexit(explain_exit);
    scale_run(model, number(arguments[0], 1), arguments[0] != NULL);
    return true;
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        bool (*run)(const Model *model, char **arguments);
    } verbs[] = {
        { "explore", explore }, { "survey", survey }, { "replay", replay },
        { "catch", catch },     { "scale", scale },
    };

    (void) json_global_set_string_hash(JSON_C_STR_HASH_PERLLIKE); /* the quicker of its two */
    report = mmap(NULL, sizeof(*report), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (report == MAP_FAILED)
        abort();
    for (size_t verb = 0; argc > 2 && verb < ELEMENTS(verbs); verb++)
        for (size_t model = 0; model < ELEMENTS(models); model++)
            if (str_eq(argv[1], verbs[verb].name) && str_eq(argv[2], models[model]->engine->type))
                return verbs[verb].run(models[model], argv + 3) ? EXIT_SUCCESS : EXIT_FAILURE;
    (void) fputs(USAGE, stderr);
    return 2;
}
