/* Signed calls to AWS. Each makes one try; the caller repeats it unless the error is permanent. */
#pragma once

#include "cloud/aws/imds.h"
#include "cloud/aws/reply.h"

/* Remembers credentials, connections, how wrong our clock is, and how long a permission has been missing.
 * One that calls S3 calls nothing else, as S3 may have keys of its own. */
typedef struct Aws Aws;

/* Does no I/O. `config` outlives the result. */
Aws *aws_new(const Config *config, const Node *node);
void aws_free(Aws *aws);

/* Lent; NULL when the platform is not AWS. */
Imds *aws_imds(Aws *aws);

/* Lends the instance's region, else $AWS_REGION, else $AWS_DEFAULT_REGION, else us-east-1. */
int aws_region(Aws *aws, const char **ret, Error *err);

/* Lends the EC2 instance's id, whatever Id= calls the node. A permanent error on any other platform. */
int aws_instance_id(Aws *aws, const char **ret, Error *err);

typedef struct AwsRequest {
    const char *action;   /* as IAM names it, such as "s3:GetObject"; the service comes from it */
    const char *resource; /* for messages */
    const char *region;
    HttpRequest http; /* its method must be given; a proxy is always allowed */
} AwsRequest;

/* 0 for a 2xx reply. Every error names the action and the resource. A refusal is in `reply` for callers that
 * expect some, and is -EBUSY, -EACCES or -EREMOTE as in throttle.h. Otherwise there was no reply, and the
 * call may still take effect. One refused for expired credentials or a wrong clock is corrected and sent
 * again. */
int aws_send(Aws *aws, const AwsRequest *request, AwsReply *reply, Error *err);

typedef struct AwsQuery {
    const char *action, *resource; /* as above */
    const StrList *parameters;     /* name, value, name, value; a NULL name ends them early */
    size_t reply_limit;            /* 0 means 1 MiB */
} AwsQuery;

/* The same, for the services that take a form: EC2, CloudFormation, Auto Scaling. */
int aws_query(Aws *aws, const AwsQuery *query, AwsReply *reply, Error *err);
