/* Runs commands for the host, inside a guest, over a virtio serial port. The other end is channel.py.
 *
 * A request is a Header {id, 0, size of argv, size of stdin}, argv as NUL-terminated strings, and stdin.
 * A reply is a Header {id, exit status, size of stdout, size of stderr} and those two. Id 0 is the greeting.
 * Each request gets a process of its own, so a slow command holds up no other. */

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define PORT "/dev/vport0p1"

typedef struct Header {
    uint32_t id, status, size[2];
} Header;

static long must(long result, const char *what) {
    if (result < 0) {
        perror(what);
        _exit(1);
    }
    return result;
}

static void read_all(int fd, void *buffer, size_t size) {
    for (size_t done = 0; done < size;) {
        long n = must(read(fd, (char *) buffer + done, size - done), "read");
        if (n == 0)
            _exit(0);
        done += (size_t) n;
    }
}

static void write_all(int fd, const void *buffer, size_t size) {
    for (size_t done = 0; done < size;)
        done += (size_t) must(write(fd, (const char *) buffer + done, size - done), "write");
}

static void copy(int from, int to, size_t size) {
    char buffer[16384];

    while (size > 0) {
        size_t n = size < sizeof(buffer) ? size : sizeof(buffer);
        read_all(from, buffer, n);
        write_all(to, buffer, n);
        size -= n;
    }
}

static int scratch_file(void) {
    return (int) must(memfd_create("lab", MFD_CLOEXEC), "memfd_create");
}

static void execute(char *words, size_t size) {
    char **argv = (char **) calloc(size + 1, sizeof(char *));
    size_t n = 0;

    if (!argv || size == 0)
        _exit(127);
    for (char *word = words; word < words + size; word += strlen(word) + 1)
        argv[n++] = word;
    execvp(words, argv);
    perror(words);
    _exit(127);
}

static void serve(int port, int turn, const Header *request, char *words, int input) {
    const int output[2] = { scratch_file(), scratch_file() };
    int status = 0;

    (void) signal(SIGCHLD, SIG_DFL);
    pid_t child = (pid_t) must(fork(), "fork");
    if (child == 0) {
        must(setsid(), "setsid");
        must(lseek(input, 0, SEEK_SET), "lseek");
        must(dup2(input, STDIN_FILENO), "dup2");
        must(dup2(output[0], STDOUT_FILENO), "dup2");
        must(dup2(output[1], STDERR_FILENO), "dup2");
        execute(words, request->size[0]);
    }
    must(waitpid(child, &status, 0), "waitpid");

    Header reply = { .id = request->id };
    reply.status = (uint32_t) (WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
    for (int i = 0; i < 2; i++)
        reply.size[i] = (uint32_t) must(lseek(output[i], 0, SEEK_END), "lseek");

    must(lockf(turn, F_LOCK, 0), "lockf");
    write_all(port, &reply, sizeof(reply));
    for (int i = 0; i < 2; i++) {
        must(lseek(output[i], 0, SEEK_SET), "lseek");
        copy(output[i], port, reply.size[i]);
    }
    _exit(0);
}

int main(void) {
    const Header greeting = { 0 };
    int turn = scratch_file();
    int port = -1;

    /* The node appears a moment after its driver has loaded. */
    while ((port = open(PORT, O_RDWR | O_CLOEXEC)) < 0 && (errno == ENOENT || errno == ENXIO))
        usleep(100000);
    must(port, PORT);

    (void) signal(SIGCHLD, SIG_IGN);
    write_all(port, &greeting, sizeof(greeting));

    for (;;) {
        Header request;
        int input = scratch_file();

        read_all(port, &request, sizeof(request));
        char *words = calloc((size_t) request.size[0] + 1, 1);
        if (!words)
            return 1;
        read_all(port, words, request.size[0]);
        copy(port, input, request.size[1]);
        if (must(fork(), "fork") == 0)
            serve(port, turn, &request, words, input);
        free(words);
        close(input);
    }
}
