/* What the hardware says about this machine. Every text returned is the caller's to free. */
#pragma once

#include "base/error.h"

/* A field of /sys/class/dmi/id, such as "sys_vendor"; NULL if it is missing or unreadable. */
char *machine_dmi(const char *field);

/* An id that differs between two VMs of one image: the DMI UUID, else the machine id mixed with the
 * lowest permanent MAC address. */
int machine_identity(char **ret, Error *err);
