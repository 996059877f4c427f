#include "cli/options.h"

#include <stdio.h>

#include "base/strings.h"

typedef struct Option {
    OptionSet flag;
    const char *name;
    const char *value_name; /* NULL for a switch */
    size_t offset;
    const char *help;
} Option;

static const Option all_options[] = {
    { OPTION_CONFIG, "--config", "FILE", offsetof(Options, config),
      "use this file in place of every other source" },
    { OPTION_STORE, "--store", "URL", offsetof(Options, store),
      "work on this store's roster, from any machine" },
    { OPTION_OUT, "--out", "DIR", offsetof(Options, out), "write the files into this directory" },
    { OPTION_LIFETIME, "--lifetime", "TIME", offsetof(Options, lifetime),
      "how long it is valid; 365d unless given" },
    { OPTION_TIMEOUT, "--timeout", "TIME", offsetof(Options, timeout),
      "how long to wait; Timeout= unless given, or 1h for rotate-ca" },
    { OPTION_ALL, "--all", NULL, offsetof(Options, all), "every voter, one after another" },
    { OPTION_CA, "--ca", "FILE", offsetof(Options, ca),
      "change to this CA, and not to a new one of muster's" },
    { OPTION_CA, "--ca-key", "FILE", offsetof(Options, ca_key), "that CA's key, to be kept by the cluster" },
    { OPTION_JSON, "--json", NULL, offsetof(Options, json), "print JSON" },
    { OPTION_LIST, "--list", NULL, offsetof(Options, list), "list what the store holds; take nothing" },
    { OPTION_VERIFY, "--verify", NULL, offsetof(Options, verify), "prove that the newest snapshot restores" },
    { OPTION_PRINT, "--print", NULL, offsetof(Options, print),
      "print the merged result, with secrets hidden" },
    { OPTION_WAIT, "--wait", NULL, offsetof(Options, wait), "wait until the node is ready or has failed" },
    { OPTION_IF_ABSENT, "--if-absent", NULL, offsetof(Options, if_absent),
      "found only if there is no cluster yet, without asking" },
    { OPTION_WORKERS, "--workers", NULL, offsetof(Options, workers), "export only what workers need" },
    { OPTION_STRICT, "--strict", NULL, offsetof(Options, strict), "exit 1 if a step would refuse" },
    { OPTION_YES, "--yes", NULL, offsetof(Options, yes), "go ahead without asking" },
    { OPTION_HELP, "--help", NULL, offsetof(Options, help), "print this" },
};

static const Option *find_option(const char *name) {
    for (size_t i = 0; i < ELEMENTS(all_options); i++)
        if (str_eq(all_options[i].name, str_eq(name, "-h") ? "--help" : name))
            return &all_options[i];
    return NULL;
}

bool option_takes_next(const char *word) {
    const Option *option = find_option(word);

    return option && option->value_name;
}

int options_parse(char *const *words, unsigned allowed, bool takes_argument, Options *ret, Error *err) {
    *ret = (Options){ 0 };
    for (; *words; words++) {
        const char *word = *words, *equals = strchr(word, '=');
        if (word[0] != '-') {
            if (!takes_argument || ret->argument)
                return error_permanent(err, -EINVAL, "unexpected argument %s", word);
            ret->argument = word;
            continue;
        }

        auto_free char *name = str_ndup(word, strcspn(word, "="));
        const Option *option = find_option(name);
        if (!option || !(option->flag & (allowed | OPTION_HELP)))
            return error_permanent(err, -EINVAL, "unknown option %s", name);

        void *field = (char *) ret + option->offset;
        if (!option->value_name && equals)
            return error_permanent(err, -EINVAL, "%s takes no value", name);
        if (option->value_name && str_empty(equals ? equals + 1 : words[1]))
            return error_permanent(err, -EINVAL, "%s needs a %s", name, option->value_name);
        if (option->value_name)
            *(const char **) field = equals ? equals + 1 : *++words;
        else
            *(bool *) field = true;
    }
    return 0;
}

void options_print_help(unsigned allowed) {
    for (size_t i = 0; i < ELEMENTS(all_options); i++) {
        const Option *option = &all_options[i];
        auto_free char *usage = str_printf("%s %s", option->name, option->value_name ?: "");
        if (option->flag & (allowed | OPTION_HELP))
            printf("  %-15s %s\n", usage, option->help);
    }
}

int options_read_lifetime(const Options *options, Usec *ret, Error *err) {
    if (options->lifetime &&
        (!duration_parse(options->lifetime, ret) || *ret < 10 * SECOND || *ret > 3650 * (24 * HOUR)))
        return error_permanent(err, -EINVAL, "--lifetime takes a time such as 90d, from 10s to 3650d");
    return 0;
}
