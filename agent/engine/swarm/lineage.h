/* Docker keeps a swarm's id through a restore, but muster must tell the members of the restored swarm from
 * those of the lost one. So muster's id for a restored swarm is Docker's, a dot, and the start of its
 * generation.
 *
 * A node that joins has that id in its stamp. The founder, a snapshot and data that was set aside have it in
 * a note within `directory`, which is of DATA-ROOT/swarm's kind. */
#pragma once

#include "engine/swarm/state.h"

#define SWARM_NOTE_FILE "muster-note.json"

static inline bool swarm_id_is_of_restore(const char *cluster_id) {
    return strchr(cluster_id, '.');
}

/* A missing note reads as an empty one. */
int swarm_read_note(const char *directory, json_object **ret, Error *err);
int swarm_write_note(const char *directory, json_object *note, Error *err);
int swarm_note_id(const char *directory, const char *cluster_id, Error *err);

/* Turns Docker's id for the swarm whose data is in `directory` into muster's, and leaves any other as it is.
 */
int swarm_qualify_id(const Swarm *swarm, const char *directory, char cluster_id[ID_SIZE], Error *err);
