/* Type=command: a program, run without a shell, that finds the verdict in its environment. */
#include "base/redact.h"
#include "io/process.h"
#include "signal/types.h"

#define COMMAND_TIMEOUT MINUTE

/* The program's last line is worth having, but may repeat an argument, and those can be secret. */
static void hide_arguments(char *text, const StrList *command) {
    for (size_t i = 1; i < command->count; i++) {
        const char *argument = command->items[i];
        size_t size = strlen(argument);

        for (char *p = text; size >= SECRET_SIZE_MIN && (p = strstr(p, argument)); p += size)
            memset(p, '*', size);
    }
}

static int command_send(Sender *sender, const Verdict *verdict, Error *err) {
    const StrList *words = &sender->signal->command;
    auto_strlist StrList environment = { 0 };
    auto_buffer Buffer output = { 0 };

    strlist_addf(&environment, "MUSTER_STATUS=%s", verdict_status(verdict));
    strlist_addf(&environment, "MUSTER_NODE=%s", verdict->node);
    strlist_addf(&environment, "MUSTER_REASON=%s", verdict->reason);

    const Command command = {
        .argv = (const char *const *) words->items,
        .environment = &environment,
        .timeout = COMMAND_TIMEOUT,
    };
    int status = process_run(&command, &output, err);
    if (status <= 0)
        return status;

    auto_free char *last = text_last_line(buffer_text(&output));
    hide_arguments(last, words);
    return error_set(err, -EIO, "%s exited with status %d%s%s", words->items[0], status, last[0] ? ": " : "",
                     last);
}

const SignalOps signal_command = {
    .type = "command",
    .required_keys = "Command",
    .send = command_send,
};
