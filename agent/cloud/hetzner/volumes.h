/* Hetzner's volumes: how Device= names them, and attaching them. */
#pragma once

#include "cloud/attach.h"
#include "cloud/selector.h"

extern const DiskSelector hetzner_disk_selectors[];
extern const AttachOps attach_hetzner;
