/* The logger: structured entries when standard error is the journal, plain lines otherwise. */
#pragma once

#include <syslog.h>

#include "base/macro.h"

/* MESSAGE_ID values. units/muster.catalog explains each to `journalctl -x`. */
#define EVENT_STEP_DONE "6f0c1d5be2a7458fa3b1c94e07d25a11"
#define EVENT_STEP_FAILED "b84e7a20c9d34c6d8e15f3a6d0427b92"
#define EVENT_CONFIG_FAILED "c5f7d9172c4d4c508e8772ae45bbdfab"
#define EVENT_VOLUMES_FAILED "51ad658abce5442784fb739becf1036f"
#define EVENT_CLUSTER_FAILED "78b32e7da17c4085b3c05f217e124283"
#define EVENT_SIGNAL_FAILED "28718980b6054744abc23fe4aa6e2825"
#define EVENT_STEP_TIMED_OUT "9c3a1d4dc60347b2b0b21780e0e6c702"
#define EVENT_VOLUME_REFUSED "0610eb0bd5e54f00932d8b0267728622"
#define EVENT_VOLUME_FORMATTED "2d97c3f1a60b4e7ab5c8e41f9a3d6c03"
#define EVENT_VOLUME_LOST "d41e7c0a96b5483fa27c5e8b03f19d6a"
#define EVENT_CLUSTER_FOUNDED "e1a54b8d37f24a09961c7d2b5e80f4c4"
#define EVENT_CLUSTER_JOINED "93c2f6e04b1d47d3a8f7052c6b9e1d75"
#define EVENT_DATA_SET_ASIDE "47b8d9a1f5e3420cbd26a7c3e9f01856"
#define EVENT_ROSTER_RECREATED "c05e2a7963b84f1e87d4b1f8a2c63e97"
#define EVENT_MEMBER_REMOVED "7a3f81c6d2094b5b9e60c5d7f4a8b238"
#define EVENT_SIGNAL_SENT "58d6e0b3947c41a2bf39d8e6c17a5f09"

/* Names the step in every later entry (MUSTER_STEP=). `step` must outlive the process's logging. */
void log_set_step(const char *step);

/* `event` may be NULL. Debug entries appear only with MUSTER_DEBUG=1. */
PRINTF_LIKE(3) void log_event(int priority, const char *event, const char *format, ...);

#define log_debug(...) log_event(LOG_DEBUG, NULL, __VA_ARGS__)
#define log_info(...) log_event(LOG_INFO, NULL, __VA_ARGS__)
#define log_warning(...) log_event(LOG_WARNING, NULL, __VA_ARGS__)
#define log_error(...) log_event(LOG_ERR, NULL, __VA_ARGS__)
