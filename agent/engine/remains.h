/* Telling whether an engine has left anything in a directory. */
#pragma once

#include "base/error.h"

/* 1 if there is anything but directories at or under `path`, 0 if proven not, or negative. Links are not
 * followed. */
int tree_holds_files(const char *path, Error *err);
