/* A machine's files, for a model that reads or leaves some. */
#pragma once

#include "world.h"

/* It must be there. */
const File *file_of(Machine *machine, const char *path);

/* NULL if it is not there. */
const char *file_text(Machine *machine, const char *path);

void file_put_text(Machine *machine, const char *path, const char *text);
void file_touch(Machine *machine, const char *path);
void file_put(Machine *machine, const char *path, json_object *record);
void files_erase(Machine *machine, const char *directory);

/* True if it was there. */
bool file_delete(Machine *machine, const char *path);
