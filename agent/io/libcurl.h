/* libcurl is loaded at a process's first request. With its forty libraries it costs twice as much to load as
 * the rest of muster, and most steps and commands never use it. */
#pragma once

/* The library that is loaded may be older than these headers, and lack what they advise instead. */
#define CURL_DISABLE_DEPRECATION
#include <curl/curl.h>

#include "base/error.h"

/* Must have succeeded before any function of libcurl is called. */
int libcurl_load(Error *err);
