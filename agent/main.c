#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/strings.h"
#include "cli/examples.h"
#include "cli/output.h"
#include "cli/verbs.h"

typedef struct Verb {
    const char *name;
    int (*run)(const Options *options);
    unsigned options;     /* every verb for people takes --config too */
    const char *argument; /* its name in the usage line, or NULL */
    const char *summary;
    bool for_units; /* left out of --help */
} Verb;

static const Verb verbs[] = {
    { "status", status_verb, OPTION_JSON | OPTION_WAIT, NULL,
      "show each step; exit 0 ready, 1 failed, 75 still working" },
    { "check", check_verb, OPTION_CONFIG | OPTION_PRINT, "[FILE]",
      "validate the configuration offline; exit 78 if it is wrong" },
    { "plan", plan_verb, OPTION_CONFIG | OPTION_JSON | OPTION_STRICT, NULL,
      "say what each step would do now, and why; change nothing" },
    { "disks", disks_verb, OPTION_JSON, NULL, "list the disks, what they hold, and how Device= names them" },
    { "wipe", wipe_verb, OPTION_YES, "DEVICE", "show what a disk holds, ask, and make it blank" },
    { "up", up_verb, 0, NULL, "read the configuration again and start the units" },
    { "run", run_verb, OPTION_CONFIG, NULL, "do the same steps in the foreground, without systemd" },
    { "members", members_verb, OPTION_CONFIG | OPTION_STORE | OPTION_JSON, NULL,
      "list the cluster's members" },
    { "maintenance", maintenance_verb, OPTION_TIMEOUT, "begin|end",
      "wait until this node may stop; or give the turn back" },
    { "restart", restart_verb, OPTION_ALL | OPTION_CONFIG | OPTION_STORE | OPTION_TIMEOUT, NULL,
      "restart this node's engine, or every voter's, in turn" },
    { "leave", leave_verb, OPTION_CONFIG | OPTION_YES, NULL, "take this node out of its cluster" },
    { "remove", remove_verb, OPTION_CONFIG | OPTION_STORE | OPTION_YES, "NODE",
      "remove a member that is down for good" },
    { "found", found_verb, OPTION_CONFIG | OPTION_IF_ABSENT | OPTION_YES, NULL,
      "found a new, empty cluster here, in place of a lost one" },
    { "snapshot", snapshot_verb, OPTION_CONFIG | OPTION_LIST | OPTION_VERIFY | OPTION_STORE | OPTION_JSON,
      "[FILE]", "save a snapshot of the cluster in the store, or in a file" },
    { "restore", restore_verb, OPTION_CONFIG | OPTION_YES, "[latest|local|FILE|URL]",
      "found a lost cluster anew here, from this node's data or a snapshot" },
    { "adopt", adopt_verb, OPTION_CONFIG | OPTION_YES, NULL,
      "take over a member that was set up by hand, or under another id" },
    { "secrets", secrets_verb, OPTION_CONFIG | OPTION_STORE | OPTION_WORKERS, "new|for-workers|export|import",
      "make or carry the secrets of a cluster that has no store" },
    { "forget", forget_verb, OPTION_CONFIG | OPTION_STORE | OPTION_YES, NULL,
      "make the store forget a cluster that has been shut down" },
    { "client-cert", client_cert_verb, OPTION_CONFIG | OPTION_STORE | OPTION_OUT | OPTION_LIFETIME, "NAME",
      "issue or renew a certificate for a client of the cluster" },
    { "kubeconfig", kubeconfig_verb, OPTION_CONFIG | OPTION_STORE | OPTION_LIFETIME, NULL,
      "print a short-lived kubeconfig for an administrator" },
    { "rotate-ca", rotate_ca_verb, OPTION_CONFIG | OPTION_CA | OPTION_TIMEOUT | OPTION_YES, "begin|finish",
      "replace the cluster's CA, without an outage" },
    { "report", report_verb, OPTION_CONFIG, "[FILE]",
      "gather evidence for a bug report, with secrets hidden" },
    { "clean", clean_verb, OPTION_CONFIG | OPTION_YES, NULL,
      "clear this node's state before an image is taken" },
    { "step", step_verb, OPTION_CONFIG, "NAME", "run one step of the boot", .for_units = true },
    { "hold", hold_verb, 0, "begin|end", "hold services back until Before= is known", .for_units = true },
    { "guard", guard_verb, 0, "UNIT", "hold up an engine's start while its data is another node's",
      .for_units = true },
    { "relay", relay_verb, 0, "FILE", "relay a worker's connections to the API servers in the file",
      .for_units = true },
    { "engine", engine_verb, 0, "UNIT", "become the engine, as the agent has prepared it",
      .for_units = true },
};

static void print_help(void) {
    (void) puts("Usage: muster COMMAND [OPTIONS]\n\n"
                "Mounts a VM's data volumes, joins it to its cluster exactly once, and tells the cloud.\n\n"
                "Commands:");
    for (size_t i = 0; i < ELEMENTS(verbs); i++)
        if (!verbs[i].for_units)
            printf("  %-12s %s\n", verbs[i].name, verbs[i].summary);
    (void) puts("\nmuster COMMAND --help lists a command's options; muster --version prints the version.");
}

static int run_verb_named(const char *name, char *const *words) {
    auto_strlist StrList names = { 0 };
    const Verb *verb = NULL;
    Options options;
    Error err;

    for (size_t i = 0; i < ELEMENTS(verbs); i++) {
        if (str_eq(verbs[i].name, name))
            verb = &verbs[i];
        if (!verbs[i].for_units)
            strlist_add(&names, verbs[i].name);
    }
    if (!verb)
        return print_refusal(EX_USAGE, "unknown command %s; did you mean %s? See muster --help", name,
                             strlist_nearest(&names, name));

    unsigned allowed = verb->options | (verb->for_units ? 0 : OPTION_CONFIG);
    if (options_parse(words, allowed, verb->argument != NULL, &options, &err) < 0)
        return print_refusal(EX_USAGE, "%s; see muster %s --help", err.text, name);
    if (!options.help)
        return verb->run(&options);

    printf("Usage: muster %s [OPTIONS]%s%s\n  %s\n\nOptions:\n", name, verb->argument ? " " : "",
           verb->argument ?: "", verb->summary);
    options_print_help(allowed);
    examples_print(name);
    return EXIT_SUCCESS;
}

static int dispatch(int argc, char **argv) {
    /* Options may stand before the verb too. */
    for (int i = 1; i < argc; i += option_takes_next(argv[i]) ? 2 : 1)
        if (argv[i][0] != '-') {
            const char *name = argv[i];
            memmove(&argv[i], &argv[i + 1], (size_t) (argc - i) * sizeof(char *));
            return run_verb_named(name, argv + 1);
        }

    if (argc == 2 && str_eq(argv[1], "--version"))
        (void) puts("muster " MUSTER_VERSION);
    else if (argc == 2 && (str_eq(argv[1], "--help") || str_eq(argv[1], "-h")))
        print_help();
    else
        return print_refusal(EX_USAGE, "a command is needed, such as status; see muster --help");
    return EXIT_SUCCESS;
}

/* A write larger than the buffer fails at once, and leaves nothing for the flush to fail on. A reader that
 * has had enough is no failure. */
static bool output_is_lost(void) {
    struct stat st;

    if (fflush(stdout) == 0 && !ferror(stdout))
        return false;
    return fstat(STDOUT_FILENO, &st) < 0 || !(S_ISFIFO(st.st_mode) || S_ISSOCK(st.st_mode));
}

int main(int argc, char **argv) {
    (void) signal(SIGPIPE, SIG_IGN);

    int status = dispatch(argc, argv);
    return output_is_lost() ? print_refusal(EXIT_FAILURE, "cannot write the output; is the disk full?")
                            : status;
}
