/* Which CAs a cluster trusts and which one signs, as its secrets record it, and how that changes.
 *
 * A rotation passes through the stages below, and no stage begins until every member has taken up the one
 * before. Members in neighbouring stages accept each other, so they can take one up in any order. */
#pragma once

#include "io/json.h"
#include "pki/certificates.h"

typedef enum {
    TRUST_SETTLED,
    TRUST_ADDING,    /* members learn to trust the new CA too */
    TRUST_BOTH,      /* they all do, so clients get certificates from it */
    TRUST_SWITCHING, /* members get new keys, and certificates from it */
    TRUST_DROPPING,  /* members stop trusting the old CA */
} TrustStage;

/* How the files that a member's engine has read compare with what the secrets ask for. */
typedef enum {
    FILES_CURRENT,
    FILES_BEHIND,  /* by one stage, so the others still accept it */
    FILES_REFUSED, /* the others do not */
} TrustFit;

TrustStage trust_stage(json_object *secrets);

/* Goes up whenever members have something new to take up. 0 until the first rotation. */
uint64_t trust_version(json_object *secrets);

/* The operator keeps the CAs and their keys in files on each voter. */
bool trust_is_operators(json_object *secrets);

/* Whether the cluster has a CA at all, and the secrets are whole enough to say which. */
bool trust_exists(json_object *secrets);

/* The certificates of the CA that a rotation leads to, and of those that earlier ones ended. Or NULL. */
const char *trust_next(json_object *secrets);
const char *trust_retired(json_object *secrets);

/* What to trust, with the key that signs for a member or for a client. `operators` is what CAFile= and
 * CAKeyFile= hold, and counts only if trust_is_operators(). */
int trust_authority(json_object *secrets, const KeyPair *operators, bool for_client, KeyPair *ret,
                    Error *err);

/* `authority` is trust_authority()'s for a member; the other two are the member's files. */
TrustFit trust_fit(json_object *secrets, const KeyPair *authority, const char *trusted,
                   const char *certificate, time_t now);

/* Begins a rotation from the CAs `trusted` to `next`, which has no key if trust_is_operators(). */
int trust_begin(json_object *secrets, const char *trusted, const KeyPair *next, Error *err);

/* Lets a rotation go on from TRUST_BOTH. */
void trust_order_finish(json_object *secrets);
bool trust_finish_is_ordered(json_object *secrets);

/* The members that have taken up the present stage. */
void trust_note_member(json_object *secrets, const char *member_id);
bool trust_has_member(json_object *secrets, const char *member_id);

/* To the next stage. */
void trust_advance(json_object *secrets);

/* Copies what a worker needs to follow, which is no key. */
void trust_share(json_object *of_voters, json_object *of_workers);
