/* Managed disks, by name or by tag. attach() and detach() block until Azure's operation has ended. */
#pragma once

#include "cloud/attach.h"

extern const AttachOps attach_azure;
