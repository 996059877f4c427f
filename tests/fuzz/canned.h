/* HTTP without a network: http_send() answers from the fuzzer's input, which holds replies in this form:
 *
 *     === STATUS TEXT
 *     Header: value
 *
 *     body
 *
 * A request gets the first reply whose TEXT is part of "METHOD URL BODY", or else a refused connection.
 * Time is simulated: a request takes a second, and clock_sleep() returns at once. */
#pragma once

#include "config/config.h"

void canned_replies_set(const char *data, size_t size);

/* These sections, with every address in [Endpoints] on loopback. */
Config *canned_config(const char *sections);
