/* The keys that AWS requests are signed with. */
#pragma once

#include "cloud/aws/imds.h"

/* A zeroed struct holds none. */
typedef struct AwsCredentials {
    char *access_key, *secret_key;
    char *token;     /* or NULL */
    Usec refresh_at; /* set it to 0 once the keys have been refused */
} AwsCredentials;

void aws_credentials_clear(AwsCredentials *credentials);

/* Makes sure that there are keys, and looks for newer ones when it is time: the instance's role (`imds` is
 * NULL off EC2), else the AWS_* environment variables, else the systemd credential. When newer ones cannot
 * be had, the old ones stay in use. With `for_s3`, the systemd credential's profile [s3] comes before all
 * these, since a look-alike knows no role. */
int aws_credentials_update(AwsCredentials *credentials, Imds *imds, bool for_s3, Error *err);

/* Appends the secret parts of the keys in the environment and in the systemd credential. */
void aws_static_secrets(StrList *out);
