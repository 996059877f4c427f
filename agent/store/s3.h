/* What s3.c and s3_large.c share. */
#pragma once

#include "cloud/aws/client.h"
#include "store/ops.h"

typedef struct S3Store {
    Store store;
    Aws *aws;
    const char *endpoint; /* or NULL for AWS itself */
    char *region;         /* the bucket's, from S3Region= or once S3 has said that it is not ours */
    enum {
        ETAGS_UNTRIED,
        ETAGS_QUOTED,
        ETAGS_BARE
    } etags; /* how the store takes them in If-Match */
} S3Store;

/* aws_send() to the object, or with a NULL `key` to the bucket. `query` may be NULL; its pairs are sorted. */
int s3_send(S3Store *self, const char *key, const char *query, const AwsRequest *request, AwsReply *reply,
            Error *err);

/* The value of Content-MD5 for the request's body; NULL if this machine cannot compute it. */
char *s3_content_md5(const HttpRequest *request);

/* Sends a GET, and gives STORE_FOUND or STORE_ABSENT. */
int s3_read(S3Store *self, const char *key, const AwsRequest *request, AwsReply *reply, Error *err);

/* Fails unless the reply is S3's own success for an object. */
int s3_check_success(const Store *store, const AwsReply *reply, Error *err);

int s3_upload(Store *store, const char *key, FileRange content, Error *err);
int s3_download(Store *store, const char *key, Sink sink, void *context, Error *err);
int s3_list(Store *store, const char *directory, StrList *names, Error *err);
int s3_remove(Store *store, const char *key, Error *err);
