/* A node's one verdict, and who has had it. It is on the disk before anyone hears of it, so nothing that is
 * killed or rebooted can lead to a second, different one. */
#pragma once

#include "node/node.h"

typedef struct Verdict {
    char *node;
    char *machine;     /* the hardware's id, or NULL; it tells the owner when a node's id is not known */
    bool unidentified; /* the platform never told the node its id, so `node` is a stand-in */
    bool success;
    char *reason;
    StrList delivered; /* names of [Signal] sections */
} Verdict;

Verdict verdict_make(const Node *node, bool success, const char *reason);
void verdict_clear(Verdict *verdict);
#define auto_verdict CLEANUP(verdict_clear)

/* "success" or "failure". */
const char *verdict_status(const Verdict *verdict);

/* As in "failure sent by webhook: REASON". */
char *verdict_describe(const Verdict *verdict, const char *fate, const char *recipients);

/* 1 when this node has a verdict; 0 when there is none, or only another node's, as in a copied image. A
 * record that cannot be read is an error, since it may have been sent. */
int verdict_load(const char *state_directory, const Node *node, Verdict *ret, Error *err);

/* Durable. */
int verdict_save(const char *state_directory, const Verdict *verdict, Error *err);

/* Fails if a verdict is still to come, and could not be kept. */
int verdict_check_room(const char *state_directory, const Node *node, Error *err);
