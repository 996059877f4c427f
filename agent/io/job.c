#include "io/job.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "io/process.h"

/* muster never has nearly as many open. */
enum {
    DESCRIPTORS_MAX = 1024
};

/* In memory that parent and child share. */
typedef struct JobOutcome {
    int result;
    uint64_t value;
    Error err;
} JobOutcome;

/* Or a connection that the parent closes would stay open. The numbers stay taken, for their owners' sake. */
static void drop_network_connections(void) {
    auto_fd int null = open("/dev/null", O_RDWR | O_CLOEXEC);

    for (int fd = STDERR_FILENO + 1; fd < DESCRIPTORS_MAX; fd++) {
        int domain = 0;
        if (getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &domain, &(socklen_t){ sizeof(domain) }) == 0 &&
            (domain == AF_INET || domain == AF_INET6))
            (void) dup3(null, fd, O_CLOEXEC);
    }
}

static void release(Job *job) {
    (void) munmap(job->outcome, sizeof(JobOutcome));
    *job = (Job){ 0 };
}

int job_start(Job *job, JobWork work, void *argument, Usec timeout, Error *err) {
    JobOutcome *outcome =
        mmap(NULL, sizeof(JobOutcome), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    if (outcome == MAP_FAILED)
        return error_errno(err, "cannot start a process");
    *job = (Job){ .child = process_fork(), .deadline = clock_now() + timeout, .outcome = outcome };
    if (job->child > 0)
        return 0;
    if (job->child < 0) {
        int r = error_errno(err, "cannot start a process");
        release(job);
        return r;
    }

    drop_network_connections();
    outcome->result = work(argument, &outcome->value, &outcome->err);
    _exit(EXIT_SUCCESS);
}

bool job_collect(Job *job, int *ret_result, uint64_t *ret_value, Error *err) {
    bool overdue = clock_left(job->deadline) == 0;
    int status = 0;

    /* Killed, but never waited for: it may be stuck in the kernel. */
    if (waitpid(job->child, &status, WNOHANG) == 0) {
        if (overdue)
            (void) kill(job->child, SIGKILL);
        return false;
    }

    auto_free char *end = process_describe_end(status);
    *ret_value = job->outcome->value;
    *ret_result = job->outcome->result;
    *err = job->outcome->err;
    if (status != 0)
        *ret_result = error_set(err, -EINTR, "its process %s", overdue ? "did not finish in time" : end);
    release(job);
    return true;
}

void job_cancel(Job *job) {
    if (!job_is_started(job))
        return;
    (void) kill(job->child, SIGKILL);
    for (unsigned tries = 0; tries < 100 && waitpid(job->child, NULL, WNOHANG) == 0; tries++)
        clock_sleep(MSEC);
    release(job);
}
