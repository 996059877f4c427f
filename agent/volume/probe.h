/* Looking at what a disk holds. Nothing here writes. */
#pragma once

#include "volume/content.h"
#include "volume/disk/disk.h"

/* Reads the disk afresh. Any failure to read gives CONTENT_UNREADABLE. */
void probe_content(int fd, Content *content);

/* Quicker, for a device that a layer is running on. It never finds one blank. */
void probe_signature(int fd, Content *content);

/* Opens the node first. */
void probe_node(const char *node, Content *content);

/* Sets `label` on each disk that can be read and has one. */
void disks_read_labels(Disks *disks);
