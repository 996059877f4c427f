/* The answers that engines give and decisions use. Zero is always the cautious one. */
#pragma once

typedef enum {
    STANDING_UNKNOWN,
    STANDING_JOINING, /* answering, but not yet a member in its role */
    STANDING_MEMBER,  /* a member in its role; for a voter, confirmed by a quorum just now */
    STANDING_REMOVED, /* a quorum of its own cluster does not list it */
} Standing;

typedef enum {
    PEER_UNCLEAR, /* something is there, but could not be understood: a TLS error, for one */
    PEER_SILENT,  /* a time-out, or no route */
    PEER_NO_CLUSTER,
    PEER_IN_CLUSTER,
} PeerAnswer;

/* How a new voter gets its vote. */
typedef enum {
    JOIN_BY_ITSELF,    /* it can list the members and change them from the start */
    JOIN_BY_PROMOTION, /* it enters as a worker, which cannot, and the voters promote it */
} JoinProtocol;
