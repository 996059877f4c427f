/* Persistent disks, by name or by label. Each is attached with its own name as the device name. */
#pragma once

#include "cloud/attach.h"

extern const AttachOps attach_gce;
