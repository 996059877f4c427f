/* A machine's files, for a model that reads or leaves some. */
#pragma once

#include "world.h"

/* The first gives NULL if it is not there. For the second, it must be. */
File *file_find(Machine *machine, const char *path);
const File *file_of(Machine *machine, const char *path);

/* NULL if it is not there. */
const char *file_text(Machine *machine, const char *path);

void file_put_text(Machine *machine, const char *path, const char *text);
void file_touch(Machine *machine, const char *path);
void file_put(Machine *machine, const char *path, json_object *record);
void file_put_unsynced(Machine *machine, const char *path, const char *text);
void files_sync(Machine *machine, const char *directory);
void files_cut_power(Machine *machine);
void files_erase(Machine *machine, const char *directory);

/* True if it was there. */
bool file_delete(Machine *machine, const char *path);
