/* OpenStack as a platform: the config drive if there is one, else the metadata service. */
#pragma once

#include <ifaddrs.h>

#include "cloud/ops.h"

extern const CloudOps cloud_openstack;

/* Appends the metadata service's IPv6 address on each link, until there are four servers. */
void openstack_add_link_local_servers(const struct ifaddrs *addresses, StrList *servers);
