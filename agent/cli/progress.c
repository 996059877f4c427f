#include "cli/progress.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/strings.h"

#define FRAME_TIME (250 * MSEC)

typedef struct Traffic {
    uint64_t read, written;
} Traffic;

/* The work blocks, so a thread draws. The work may also fork, so the thread takes no lock. */
static struct {
    bool shown;
    pthread_t thread;
    int stop;
    char doing[80];
    Usec began;
    Traffic before;
} line;

/* The kernel counts for us, whichever store or engine moves the data. */
static Traffic count_traffic(void) {
    auto_fd int fd = open("/proc/self/io", O_RDONLY | O_CLOEXEC);
    char text[256] = "";

    const char *written = fd >= 0 && read(fd, text, sizeof(text) - 1) > 0 ? strstr(text, "wchar:") : NULL;
    if (!written)
        return (Traffic){ 0 };
    return (Traffic){ strtoull(text + strlen("rchar:"), NULL, 10),
                      strtoull(written + strlen("wchar:"), NULL, 10) };
}

/* The cursor stays at the start of the line, so that a warning overwrites it. */
static void draw(unsigned frame) {
    Traffic now = count_traffic();
    uint64_t read = (now.read - line.before.read) / MIB, written = (now.written - line.before.written) / MIB;
    struct winsize window = { 0 };
    char amounts[64] = "", text[160], out[176];

    if (read > 0 || written > 0)
        STR_FORMAT(amounts, ", %" PRIu64 " MiB read, %" PRIu64 " MiB written", read, written);
    STR_FORMAT(text, "%c %s: %" PRIu64 "s%s", "-\\|/"[frame % 4], line.doing,
               (clock_now() - line.began) / SECOND, amounts);
    (void) ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    STR_FORMAT(out, "\033[K%.*s\r", (window.ws_col ?: 80) - 1, text);
    (void) fd_write_all(STDERR_FILENO, out, strlen(out));
}

static void *keep_drawing(UNUSED void *argument) {
    unsigned frame = 0;

    do
        draw(frame++);
    while (!clock_wait_readable(line.stop, FRAME_TIME));
    (void) fd_write_all(STDERR_FILENO, "\033[K", strlen("\033[K"));
    return NULL;
}

void progress_show(const char *doing) {
    progress_end();
    if (!isatty(STDERR_FILENO) || str_empty(getenv("TERM")) || str_eq(getenv("TERM"), "dumb"))
        return;

    (void) fflush(stdout);
    STR_COPY(line.doing, doing);
    line.began = clock_now();
    line.before = count_traffic();
    line.stop = eventfd(0, EFD_CLOEXEC);
    line.shown = line.stop >= 0 && pthread_create(&line.thread, NULL, keep_drawing, NULL) == 0;
    if (!line.shown)
        close_fd(&line.stop);
}

void progress_end(void) {
    if (!line.shown)
        return;
    (void) eventfd_write(line.stop, 1);
    (void) pthread_join(line.thread, NULL);
    close_fd(&line.stop);
    line.shown = false;
}

void print_progress(const char *news, char **last) {
    if (!news[0] || str_eq(news, *last))
        return;

    auto_free char *visible = str_visible(news);
    progress_end();
    (void) puts(visible);
    (void) fflush(stdout);
    str_replace(last, news);
    progress_show("waiting");
}
