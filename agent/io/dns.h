/* DNS look-ups that tell "there is no such record" from "could not tell", which getaddrinfo() cannot promise.
 * Names are taken as full names; neither the search list nor /etc/hosts applies. */
#pragma once

#include "base/error.h"
#include "base/strings.h"

typedef enum {
    DNS_IPV4,    /* gives addresses */
    DNS_IPV6,    /* likewise */
    DNS_SERVICE, /* SRV; gives "host:port" */
} DnsType;

/* Whether `resolver` is an IPv4 address, with an optional ":port". */
bool dns_resolver_is_valid(const char *resolver);

/* Appends the records, at most 256; none when the name is proven to have none. With `resolver` NULL, asks
 * those of /etc/resolv.conf. */
int dns_look_up(const char *resolver, const char *name, DnsType type, StrList *out, Error *err);
