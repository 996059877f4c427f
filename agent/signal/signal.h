/* Telling the outside world how the boot went. */
#pragma once

#include "signal/ops.h"

/* Rejects an unknown Type= and keys that do not fit it, offline. */
int signal_check_config(const Config *config, Error *err);

/* Does no I/O. Fails only for a section that cannot be sent at all: a stray key, which signal_check_config()
 * rejects, does not stop that very mistake from being signalled. */
int sender_open(const SignalConfig *signal, const Config *config, const Node *node, Sender *ret, Error *err);
void sender_close(Sender *sender);

/* "webhook", or "webhook NAME" for a named section. The caller frees it. */
char *signal_label(const SignalConfig *signal);
