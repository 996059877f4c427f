/* AWS Signature Version 4. libcurl's own differs from release to release, and cannot correct a clock. */
#pragma once

#include <time.h>

#include "cloud/aws/credentials.h"

typedef struct Sigv4Request {
    const char *method;
    const char *url; /* as it is sent: encoded, and any query as sorted NAME=VALUE pairs */
    const char *body;
    size_t body_size;
    const char *body_hash; /* in place of `body` */
    const char *region, *service;
    time_t time;
} Sigv4Request;

/* Signs all of `headers` ("Name: value", no name twice), and appends Host, the X-Amz ones and Authorization.
 */
void sigv4_sign(const Sigv4Request *request, const AwsCredentials *credentials, StrList *headers);
