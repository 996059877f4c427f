/* Requests to a metadata service, which never go through a proxy. */
#pragma once

#include "io/http.h"

#define METADATA_ADDRESS "http://169.254.169.254"

/* As http_send(). Nothing in plain text shows that it is whole, and half an id or half the user data would be
 * believed. So with `twice`, a 200 counts only if a second reply is the same. */
int metadata_send(const HttpRequest *request, bool twice, HttpReply *reply, Error *err);
