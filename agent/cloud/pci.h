/* The machine's PCI bus, which shows an NVMe controller before the kernel has found its disk. */
#pragma once

#include "base/macro.h"

/* How many functions have these ids, written as in sysfs: "0x1d0f". */
size_t pci_count(const char *vendor, const char *device);
