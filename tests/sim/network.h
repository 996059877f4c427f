/* Requests and replies, and what can befall them. */
#pragma once

#include "world.h"

/* A request that changes something. It can outlive its sender, so it points to nothing on a stack. */
typedef struct Call {
    const char *what;
    int (*serve)(const struct Call *call, Error *err);
    Machine *to;      /* NULL for the store and the cloud */
    Usec timeout;     /* after which the sender gives up */
    Usec longest_lag; /* how long after that it may still arrive */
    bool removes;     /* a member, or its vote */
    char subject[ID_SIZE];
    uint64_t number;
    const void *payload;

    /* Filled in by network_change(). */
    Machine *from;
    Address from_address;
    Usec decided_since;  /* when the sender began to gather the facts behind it */
    const Disk *to_disk; /* these two as they were when a late one was sent */
    const Seat *to_seat;
} Call;

bool machines_connect(const Machine *a, const Machine *b);

typedef struct AddressText {
    char text[16];
} AddressText;
AddressText address_text(Address address);
Address address_parse(const char *text);

/* Waits the time out, and gives -ETIMEDOUT. */
int network_silence(Usec timeout, Error *err);

/* The way there of a request that only reads. */
int network_ask(Usec timeout, Error *err);

/* The same, to whatever runs the engine at that address: -ECONNREFUSED if the engine is not up. */
int network_dial(Address address, Usec timeout, Machine **ret, Error *err);

/* The way back, once the answer has been read off the world. Passes `result` on. */
int network_reply(Usec timeout, int result);

/* The request may be lost, served late or served twice, and its reply may be lost. Its sender may crash on
 * either side of it. */
int network_change(Call call, Error *err);

/* Counts one request; false if it is over the limit. */
bool throttle_admits(Throttle *throttle, Requests *count);
