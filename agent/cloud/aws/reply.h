/* What an AWS service answered, and what kind of answer that is. */
#pragma once

#include "cloud/throttle.h"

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

CallOutcome aws_reply_outcome(const AwsReply *reply);

/* Whether the credentials are too old. Such a reply is CALL_TRANSIENT. */
bool aws_reply_says_expired(const AwsReply *reply);
