#include "io/process.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>

#include "base/files.h"
#include "base/log.h"
#include "io/child.h"

#define OUTPUT_KEPT (4 * KIB)

static bool is_program(const char *path) {
    struct stat st;

    return stat(path, &st) == 0 && S_ISREG(st.st_mode) && access(path, X_OK) == 0;
}

char *program_find(const char *name) {
    auto_strlist StrList directories = { 0 };

    if (strchr(name, '/'))
        return is_program(name) ? str_dup(name) : NULL;

    strlist_split(&directories, getenv("PATH") ?: "/usr/local/bin:/usr/bin:/bin", ":");
    strlist_split(&directories, "/usr/local/sbin:/usr/sbin:/sbin", ":");
    FOR_EACH (directory, &directories) {
        auto_free char *path = path_join(*directory, name);
        if (is_program(path))
            return TAKE(path);
    }
    return NULL;
}

typedef struct Program {
    const char *path;
    const Command *command;
    int output; /* a pipe, so that a program that prints without end fills no memory */
} Program;

static int become(const void *argument) {
    const Program *program = argument;
    const Command *command = program->command;
    int null = open("/dev/null", O_RDONLY | O_CLOEXEC);

    /* Its own group, so that a time-out also ends whatever it started. */
    if (setpgid(0, 0) < 0 || null < 0 || dup2(null, STDIN_FILENO) < 0 ||
        dup2(program->output, STDOUT_FILENO) < 0 || dup2(program->output, STDERR_FILENO) < 0)
        return 126;
    (void) signal(SIGPIPE, SIG_DFL);
    (void) unsetenv("NOTIFY_SOCKET");
    if (command->environment)
        FOR_EACH (assignment, command->environment)
            (void) putenv(*assignment);
    execv(program->path, (char *const *) command->argv);
    log_error("cannot run %s: %s", program->path, strerror(errno));
    return 127;
}

/* Reads once, and closes the descriptor at the end of the stream. */
static void keep_output(int *fd, size_t kept, Buffer *output) {
    char chunk[64 * KIB];
    ssize_t size = TEMP_FAILURE_RETRY(read(*fd, chunk, sizeof(chunk)));

    if (size <= 0) {
        close_fd(fd);
        return;
    }
    buffer_add(output, chunk, (size_t) size);
    if (output->size > kept) {
        memmove(output->data, output->data + output->size - kept, kept + 1);
        output->size = kept;
    }
}

/* Goes by the child's end, not the pipe's: something that it started may hold the pipe open. */
static void collect(const Child *child, int *fd, size_t kept, Buffer *output) {
    while (!clock_wait_readable(child->ended, 0) && clock_left(child->deadline) > 0) {
        struct pollfd watched[] = { { *fd, POLLIN, 0 }, { child->ended, POLLIN, 0 } };
        if (poll(watched, ELEMENTS(watched), (int) (MIN(clock_left(child->deadline), HOUR) / MSEC) + 1) > 0 &&
            watched[0].revents)
            keep_output(fd, kept, output);
    }
    if (!clock_wait_readable(child->ended, 0)) {
        (void) kill(-child->pid, SIGKILL);
        (void) kill(child->pid, SIGKILL);
        (void) clock_wait_readable(child->ended, FOREVER);
    }
    if (clock_wait_readable(*fd, 0))
        keep_output(fd, kept, output);
}

int process_run(const Command *command, Buffer *output, Error *err) {
    const char *name = command->argv[0];
    auto_free char *path = program_find(name);
    int ends[2];
    Child child;

    if (!path)
        return error_permanent(err, -ENOENT, "cannot find the program %s; install it in the image", name);
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(err, "cannot run %s", name);

    auto_fd int reader = ends[0];
    auto_fd int writer = ends[1];
    child_start_captured(&child, become, &(Program){ path, command, writer }, command->timeout ?: FOREVER);
    close_fd(&writer);
    if (child_is_started(&child))
        collect(&child, &reader, command->output_kept ?: OUTPUT_KEPT, output);

    int r = child_finish(&child, NULL, NULL, err);
    if (r == -ETIMEDOUT)
        return error_set(err, r, "%s did not finish within %s", name, duration_text(command->timeout).text);
    return r < 0 ? error_wrap(err, r, "%s", name) : r;
}

int process_check(const Command *command, Error *err) {
    auto_buffer Buffer output = { 0 };

    int status = process_run(command, &output, err);
    if (status <= 0)
        return status;

    auto_free char *last = text_last_line(buffer_text(&output));
    return error_set(err, -EIO, "%s exited with status %d%s%s", command->argv[0], status, last[0] ? ": " : "",
                     last);
}

char *text_last_line(const char *text) {
    auto_free char *trimmed = str_trim(str_dup(text));
    const char *newline = strrchr(trimmed, '\n');

    return str_dup(newline ? newline + 1 : trimmed);
}
