/* Files and directories, read with limits and written so that a crash leaves the old or the new.
 * Links in a path are followed as base/resolve.h says. */
#pragma once

#include <sys/stat.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/strings.h"

/* Appends the whole file to `out`. -ENOENT when it is not there; -EFBIG, permanent, beyond `limit`. */
int file_read(const char *path, size_t limit, Buffer *out, Error *err);
int fd_read_all(int fd, const char *name, size_t limit, Buffer *out, Error *err);

/* A short file, such as a sysfs attribute, with white space trimmed. NULL if unreadable or empty. */
char *file_read_line(const char *path);

/* A stretch of an open file, for what is too large to hold in memory. */
typedef struct FileRange {
    int fd;
    uint64_t offset, size;
} FileRange;

/* Takes up to `size` bytes off the front of the range; 0 once it is empty. -ENODATA if the file ends first.
 */
ssize_t file_range_read(FileRange *range, void *bytes, size_t size);

/* Takes the next piece of a stream. A negative result ends the stream. */
typedef int (*Sink)(void *context, const char *bytes, size_t size, Error *err);

/* Writes to the descriptor that `context` points at. */
int sink_to_fd(void *context, const char *bytes, size_t size, Error *err);
int file_range_pour(FileRange range, Sink sink, void *context, Error *err);

typedef enum {
    WRITE_DURABLE,  /* on the disk, name included, before the call returns */
    WRITE_VOLATILE, /* atomic but not synced: for /run */
} WriteKind;

/* A write that is cut short leaves a file of the same name, with this and a number after it. */
#define TEMPORARY_MARK ".tmp-"

/* Replaces the file in one step. */
int file_write(const char *path, const void *bytes, size_t size, mode_t mode, WriteKind kind, Error *err);

/* The same, durably, with the owner and group of `model` and their rights to read and write. */
int file_write_as(const char *path, const void *bytes, size_t size, const struct stat *model, Error *err);

int fd_write_all(int fd, const void *bytes, size_t size);

/* Durable. A missing file is success. */
int file_remove(const char *path, Error *err);

/* Durable; never replaces a non-empty directory. */
int file_move(const char *from, const char *to, Error *err);

/* 1 present, 0 proven absent, negative when it could not be told. */
int path_exists(const char *path, Error *err);

/* Durably creates the directory with `mode`, and missing parents with 0755. Existing ones are left alone. */
int directory_make(const char *path, mode_t mode, Error *err);
int directory_sync(const char *path, Error *err);
int file_system_sync(const char *path, Error *err);

/* Appends the entries' names, sorted, without "." and "..". -ENOENT when the directory is not there. */
int directory_list(const char *path, StrList *names, Error *err);
int directory_list_fd(int fd, const char *path, StrList *names, Error *err);

char *path_join(const char *directory, const char *name);
char *path_parent(const char *path);

/* True when `path` is `directory` or lies under it. Compares text; both must be normalised. */
bool path_within(const char *path, const char *directory);
