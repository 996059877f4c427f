#include "io/process.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/backoff.h"
#include "base/files.h"
#include "base/log.h"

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

pid_t process_fork(void) {
    pid_t parent = getpid(), child = fork();
    sigset_t none;

    if (child != 0)
        return child;
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent)
        _exit(EXIT_FAILURE);
    sigemptyset(&none);
    (void) sigprocmask(SIG_SETMASK, &none, NULL);
    return 0;
}

static _Noreturn void become(const char *path, const Command *command, int output_fd) {
    int null = open("/dev/null", O_RDONLY | O_CLOEXEC);

    /* Its own group, so that a time-out also ends whatever it started. */
    if (setpgid(0, 0) < 0 || null < 0 || dup2(null, STDIN_FILENO) < 0 || dup2(output_fd, STDOUT_FILENO) < 0 ||
        dup2(output_fd, STDERR_FILENO) < 0)
        _exit(126);
    (void) signal(SIGPIPE, SIG_DFL);
    (void) unsetenv("NOTIFY_SOCKET");
    if (command->environment)
        FOR_EACH (assignment, command->environment)
            (void) putenv(*assignment);
    execv(path, (char *const *) command->argv);
    log_error("cannot run %s: %s", path, strerror(errno));
    _exit(127);
}

/* Reads once, and closes the descriptor at the end of the stream. */
static void keep_output(int *fd, Buffer *output) {
    char chunk[64 * KIB];
    ssize_t size = TEMP_FAILURE_RETRY(read(*fd, chunk, sizeof(chunk)));

    if (size <= 0) {
        close_fd(fd);
        return;
    }
    buffer_add(output, chunk, (size_t) size);
    if (output->size > OUTPUT_KEPT) {
        memmove(output->data, output->data + output->size - OUTPUT_KEPT, OUTPUT_KEPT + 1);
        output->size = OUTPUT_KEPT;
    }
}

/* Goes by the child's end, not the pipe's: something that it started may hold the pipe open. */
static int collect(pid_t child, int *fd, Usec deadline, Buffer *output, int *ret_status) {
    Backoff pause = { .first = MSEC / 4, .longest = 100 * MSEC };

    while (waitpid(child, ret_status, WNOHANG) == 0) {
        if (clock_left(deadline) == 0) {
            (void) kill(-child, SIGKILL);
            (void) kill(child, SIGKILL);
            (void) waitpid(child, ret_status, 0);
            return -ETIMEDOUT;
        }
        if (clock_wait_readable(*fd, backoff_next(&pause))) {
            keep_output(fd, output);
            backoff_reset(&pause);
        }
    }
    if (clock_wait_readable(*fd, 0))
        keep_output(fd, output);
    return 0;
}

int process_run(const Command *command, Buffer *output, Error *err) {
    const char *name = command->argv[0];
    auto_free char *path = program_find(name);
    int ends[2], status = 0;

    if (!path)
        return error_permanent(err, -ENOENT, "cannot find the program %s; install it in the image", name);
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(err, "cannot run %s", name);

    auto_fd int reader = ends[0];
    auto_fd int writer = ends[1];
    pid_t child = process_fork();
    if (child < 0)
        return error_errno(err, "cannot run %s", name);
    if (child == 0)
        become(path, command, writer);
    close_fd(&writer);

    if (collect(child, &reader, command->timeout ? clock_now() + command->timeout : FOREVER, output,
                &status) < 0)
        return error_set(err, -ETIMEDOUT, "%s did not finish within %s", name,
                         duration_text(command->timeout).text);
    if (WIFEXITED(status))
        return WEXITSTATUS(status);

    auto_free char *end = process_describe_end(status);
    return error_set(err, -EINTR, "%s %s", name, end);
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

char *process_describe_end(int wait_status) {
    if (WIFEXITED(wait_status))
        return str_printf("exited with status %d", WEXITSTATUS(wait_status));
    return str_printf("was killed by SIG%s", sigabbrev_np(WTERMSIG(wait_status)) ?: "RT");
}

char *text_last_line(const char *text) {
    auto_free char *trimmed = str_trim(str_dup(text));
    const char *newline = strrchr(trimmed, '\n');

    return str_dup(newline ? newline + 1 : trimmed);
}
