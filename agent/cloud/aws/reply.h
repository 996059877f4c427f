/* What an AWS service answered, and what kind of answer that is. */
#pragma once

#include "io/http.h"

typedef struct AwsReply {
    HttpReply http;
    char code[64];     /* of a refusal, such as "NoSuchKey"; else empty */
    char message[320]; /* its first line only: later ones can quote the request, session token included */
    char region[64];   /* where S3 says that the bucket is; else empty */
} AwsReply;

void aws_reply_clear(AwsReply *reply);
#define auto_aws_reply CLEANUP(aws_reply_clear)

/* Fills the other fields from `http`. */
void aws_reply_interpret(AwsReply *reply);

typedef enum {
    AWS_TRANSIENT, /* busy, broken, or not AWS's answer at all */
    AWS_SUCCESS,
    AWS_EXPIRED, /* the credentials are too old */
    AWS_DENIED,  /* passes only if the role or its policy is still new */
    AWS_INVALID, /* the same request will always get this answer */
} AwsOutcome;

AwsOutcome aws_reply_outcome(const AwsReply *reply);

/* Whether the service asks for fewer calls. Such a reply is AWS_TRANSIENT. */
bool aws_reply_is_throttled(const AwsReply *reply);
