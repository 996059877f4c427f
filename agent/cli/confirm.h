/* Asking before something drastic. */
#pragma once

#include "cli/options.h"

/* The text says what is about to happen, in whole sentences; "Continue?" is added to it.
 * True with --yes, or when someone at a terminal answers yes. Otherwise the refusal has been printed, and the
 * caller changes nothing and exits with EXIT_FAILURE. */
PRINTF_LIKE(2) bool confirm(const Options *options, const char *format, ...);
