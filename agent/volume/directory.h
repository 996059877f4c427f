/* A directory that is to be mounted on. */
#pragma once

#include "base/error.h"

/* Fails, permanently, unless the path is a directory or can become one, with no symbolic link on the way. */
int directory_check_mountable(const char *path, Error *err);

/* "process 12 (name) has /x open", or NULL if no process that we can see uses anything under the path. */
char *directory_find_user(const char *path);

/* How many entries the mount at `path` hides; 0 if that cannot be seen. */
size_t directory_count_hidden(const char *path);
