/* A sector of text that says "this device was blank, and holds nothing but muster's unfinished work". It is
 * written before a tool touches the device, and erased before the result is used. Each kind lies where its
 * tools do not write. */
#pragma once

#include "volume/disk/io.h"

typedef enum {
    MARK_FILESYSTEM,
    MARK_LUKS,
    MARK_ARRAY, /* on each member */
} MarkKind;

#define MARK_HEADING "muster is preparing this device\n"

/* These flush. `uuid` is the one that the tool will be told to use, or "". Once the mark is there, what an
 * earlier try or a provider left at the ends of the device is cleared. */
int mark_write(int fd, MarkKind kind, const char *uuid, Error *err);
int mark_erase(int fd, Error *err);
int mark_write_node(const char *node, MarkKind kind, const char *uuid, Error *err);
int mark_erase_node(const char *node, Error *err);

void mark_new_uuid(char uuid[64]);

/* 1 if the device has a mark of any kind, and then its UUID is in `uuid`. */
int mark_find(int fd, char uuid[64], Error *err);
