/* The types of signal, for registry.c. */
#pragma once

#include "signal/ops.h"

extern const SignalOps signal_azure, signal_cloudformation, signal_command, signal_gce, signal_heat,
    signal_lifecycle_hook, signal_wait_condition, signal_webhook;
