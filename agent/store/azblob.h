/* What azblob.c and azblob_large.c share. */
#pragma once

#include "cloud/azure/imds.h"
#include "cloud/rest.h"
#include "store/ops.h"

#define BLOB_ACTION(verb) "Microsoft.Storage/storageAccounts/blobServices/containers/blobs/" verb

typedef struct BlobStore {
    Store store;
    AzureImds imds;
    Rest *rest;
    bool on_azure;
    char *endpoint;           /* the account's address; NULL until the VM's cloud is known */
    char *container, *prefix; /* the two parts of Store's prefix, whose bucket is the account */
    char *signature;          /* a shared access signature in place of the managed identity, or NULL */
} BlobStore;

/* As rest_send(), adding the address and the headers of every request. A NULL `key` means the container;
 * `query` may be NULL. A success that is not from Blob Storage is -EBADMSG. */
int blob_send(BlobStore *self, const char *key, const char *query, RestRequest request, RestReply *reply,
              Error *err);

/* A bare 404 can come from a proxy, and ContainerNotFound from a typing mistake. */
static inline bool blob_is_missing(const RestReply *reply) {
    return reply->http.status == 404 && str_eq(reply->code, "BlobNotFound");
}

int blob_upload(Store *store, const char *key, FileRange content, Error *err);
int blob_download(Store *store, const char *key, Sink sink, void *context, Error *err);
int blob_list(Store *store, const char *directory, StrList *names, Error *err);
int blob_remove(Store *store, const char *key, Error *err);
