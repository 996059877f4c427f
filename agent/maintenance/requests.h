/* How `muster maintenance` and `muster restart` ask the agent, and how it answers. The files lie in the
 * runtime directory, so a reboot ends every request. So does the end of its command, unless it is kept. */
#pragma once

#include "base/error.h"
#include "roster/turn.h"

typedef enum {
    REQUEST_NONE,
    REQUEST_WAITING,
    REQUEST_BEGUN,
    REQUEST_MET,
    REQUEST_REFUSED
} RequestState;

typedef struct Request {
    TurnPurpose purpose; /* there is one request for each */
    uint64_t id;
    bool kept;
    RequestState state; /* this and the detail are the agent's answer */
    char detail[ERROR_TEXT_MAX];
} Request;

Request request_read(const char *runtime_directory, TurnPurpose purpose);

/* For the command, which holds the lock while it runs. -EBUSY while another does. */
int request_lock(const char *runtime_directory, TurnPurpose purpose, int *ret_fd, Error *err);
int request_write(const char *runtime_directory, const Request *request, Error *err);
int request_withdraw(const char *runtime_directory, TurnPurpose purpose, Error *err);

/* For the agent. It writes only what is new, and nothing for a request that is not there. */
int request_answer(const char *runtime_directory, Request *request, RequestState state, const char *detail,
                   Error *err);
