#include "engine/nomad/disk.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>

#include "base/resolve.h"
#include "engine/nomad/tasks.h"
#include "engine/remains.h"
#include "roster/stamp.h"

enum {
    NOTE_FORMAT = 1
};

const char *const nomad_state_paths[] = { "server", "client", "alloc", NULL };

char *nomad_random_uuid(const Nomad *nomad) {
    Clock *clock = &nomad->base.host->clock;
    uint64_t high = clock->random(clock), low = clock->random(clock);
    auto_free char *digits = str_printf("%016" PRIx64 "%016" PRIx64, high, low);

    return str_printf("%.8s-%.4s-%.4s-%.4s-%.12s", digits, digits + 8, digits + 12, digits + 16, digits + 20);
}

static char *id_path(const Nomad *nomad, const char *directory) {
    return path_join(directory, nomad->server ? "node-id" : "client-id");
}

void nomad_note_clear(NomadNote *note) {
    strlist_clear(&note->servers);
}

int nomad_read_note_in(Host *host, const char *directory, NomadNote *ret, Error *err) {
    auto_free char *path = path_join(directory, "muster.json");
    auto_json json_object *record = NULL;

    int r = host->ops->read_record(host, path, &record, err);
    if (r >= 0)
        r = json_check_format(record, NOTE_FORMAT, path, err);
    if (r < 0)
        return r;

    STR_COPY(ret->cluster_id, json_get_string(record, "cluster_id"));
    STR_COPY(ret->name, json_get_string(record, "name"));
    ret->draining = json_get_bool(record, "draining");
    ret->was_ineligible = json_get_bool(record, "was_ineligible");
    JSON_FOR_EACH (server, json_get_array(record, "servers"))
        strlist_add(&ret->servers, json_as_string(server) ?: "");
    return 0;
}

int nomad_read_note(const Nomad *nomad, NomadNote *ret, Error *err) {
    return nomad_read_note_in(nomad->base.host, nomad->state_directory, ret, err);
}

static int write_note_in(Host *host, const char *directory, const NomadNote *note, Error *err) {
    auto_free char *path = path_join(directory, "muster.json");
    auto_json json_object *record = json_new_object();

    json_set_u64(record, "format", NOTE_FORMAT);
    json_set_string(record, "cluster_id", note->cluster_id);
    json_set_string(record, "name", note->name);
    json_set_bool(record, "draining", note->draining);
    json_set_bool(record, "was_ineligible", note->was_ineligible);
    json_set(record, "servers", json_from_strlist(&note->servers));
    return host->ops->write_record(host, path, record, err);
}

int nomad_write_note(const Nomad *nomad, const NomadNote *note, Error *err) {
    return write_note_in(nomad->base.host, nomad->state_directory, note, err);
}

/* 1 if that file of the state directory is there and not empty. Nomad would take an empty one for new. */
static int has_content(const Nomad *nomad, const char *name, Error *err) {
    auto_free char *path = path_join(nomad->state_directory, name);
    auto_buffer Buffer content = { 0 };
    Error why = { 0 };

    int r = file_read(path, 0, &content, &why);
    if (r >= 0 || r == -ENOENT || r == -EFBIG)
        return r == -EFBIG || content.size > 0;
    *err = why;
    return r;
}

int nomad_has_run(const Nomad *nomad, Error *err) {
    if (!nomad->server)
        return has_content(nomad, "state.db", err);
    return has_content(nomad, "raft/raft.db", err) ?: has_content(nomad, "raft/wal/wal-meta.db", err);
}

char *nomad_database_path(const Nomad *nomad, bool of_server) {
    auto_free char *of_wal = path_join(nomad->config->data_directory, "server/raft/wal/wal-meta.db");

    if (of_server && access(of_wal, F_OK) == 0)
        return TAKE(of_wal);
    return path_join(nomad->config->data_directory, of_server ? "server/raft/raft.db" : "client/state.db");
}

/* A Nomad that starts just now waits for the lock. */
int nomad_data_is_held(const Nomad *nomad, bool by_server, Error *err) {
    auto_free char *path = nomad_database_path(nomad, by_server);
    Error why;
    auto_fd int fd = path_open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK, "read", &why);

    if (fd == -ENOENT || (fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) == 0))
        return 0;
    if (fd < 0)
        return error_set(err, fd, "%s", why.text);
    return errno == EWOULDBLOCK ? 1 : error_errno(err, "cannot tell whether %s is in use", path);
}

int nomad_read_gossip_key(const Nomad *nomad, char **ret, Error *err) {
    auto_free char *path = path_join(nomad->state_directory, "serf.keyring");
    auto_json json_object *keys = NULL;

    int r = json_read_file(path, &keys, err);
    if (r < 0)
        return r == -ENOENT ? 0 : r;
    *ret = str_dup(json_as_string(json_first(keys)));
    return *ret ? 0 : error_permanent(err, -EBADMSG, "%s holds no key", path);
}

/* Leaves `ret` empty if the file is missing, or holds no id. */
static int read_id(const Nomad *nomad, EngineData *ret, Error *err) {
    auto_free char *path = id_path(nomad, nomad->state_directory);
    auto_buffer Buffer id = { 0 };

    int r = file_read(path, KIB, &id, err);
    auto_free char *text = buffer_take(&id);
    if (r >= 0 && strlen(str_trim(text)) == NOMAD_ID_LENGTH)
        STR_COPY(ret->member_id, str_trim(text));
    return r == -ENOENT || r == -EFBIG ? 0 : r;
}

static int find_remains(const Nomad *nomad, Error *err) {
    int r = 0;

    for (const char *const *name = nomad_state_paths; r == 0 && *name; name++) {
        auto_free char *path = path_join(nomad->config->data_directory, *name);
        r = tree_holds_files(path, err);
    }
    return r;
}

/* 1 if a member can start from data that has its id. A server with its id but not its log could vote twice in
 * one term, and a client without its database would run its tasks twice. */
static int is_whole(const Nomad *nomad, const EngineData *data, bool has_note, Error *err) {
    auto_free char *gossip = path_join(nomad->state_directory, "serf/snapshot");
    Stamp stamp;

    int r = stamp_read(nomad->base.host, nomad->config->data_directory, &stamp, err);
    if (r >= 0)
        r = nomad->server ? 1 : has_content(nomad, "secret-id", err);
    if (r <= 0)
        return r;
    if (stamp.sealed && str_eq(stamp.member_id, data->member_id))
        return has_note ? nomad_has_run(nomad, err) : 0;

    /* Nomad makes its log before it begins to gossip. */
    r = path_exists(gossip, err);
    return r > 0 ? nomad_has_run(nomad, err) : r < 0 ? r : 1;
}

int nomad_read_data(Engine *engine, EngineData *ret, Error *err) {
    Nomad *nomad = as_nomad(engine);
    auto_note NomadNote note = { 0 };

    *ret = (EngineData){ 0 };
    int r = read_id(nomad, ret, err);
    if (r >= 0)
        r = ret->member_id[0] ? 1 : find_remains(nomad, err);
    if (r <= 0)
        return r;

    r = nomad_read_note(nomad, &note, err);
    if (r >= 0 || r == -ENOENT || r == -EBADMSG || r == -EFBIG)
        r = ret->member_id[0] ? is_whole(nomad, ret, note.cluster_id[0], err) : 0;
    ret->present = true;
    ret->incomplete = r == 0;
    STR_COPY(ret->cluster_id, note.cluster_id[0] || ret->incomplete ? note.cluster_id : CLUSTER_ID_UNKNOWN);
    return MIN(r, 0);
}

/* Moves the directory if it holds anything. This node's own is moved as it is. */
static int move_state(const Nomad *nomad, const char *name, const char *destination, Error *err) {
    auto_free char *from = path_join(nomad->config->data_directory, name);
    auto_free char *to = path_join(destination, name);

    int r = str_eq(name, nomad->role) ? 1 : tree_holds_files(from, err);
    if (r > 0)
        r = file_move(from, to, err);
    return r == -ENOENT ? 0 : r;
}

/* The directory with the id goes last, so that after a crash the same decision is made again. */
int nomad_set_aside(Engine *engine, const char *destination, Error *err) {
    Nomad *nomad = as_nomad(engine);

    int r = nomad_stop(nomad, err);
    if (r >= 0)
        r = nomad_end_tasks(nomad->config->data_directory, err);
    if (r >= 0)
        r = directory_make(destination, 0700, err);
    for (const char *const *name = nomad_state_paths; r >= 0 && *name; name++)
        if (!str_eq(*name, nomad->role))
            r = move_state(nomad, *name, destination, err);
    return r < 0 ? r : move_state(nomad, nomad->role, destination, err);
}

int nomad_write_identity(const Nomad *nomad, const char *directory, const char *id, const char *cluster_id,
                         Error *err) {
    auto_free char *id_file = id_path(nomad, directory);
    NomadNote note = { 0 };

    /* A client's name is its node's, by which the cloud is asked about its VM. */
    STR_COPY(note.cluster_id, cluster_id);
    STR_COPY(note.name, nomad->base.node_id);
    if (nomad->server)
        STR_FORMAT(note.name, "%s-%.*s", nomad->base.node_id, NOMAD_NAME_ID_DIGITS, id);

    int r = file_write(id_file, id, strlen(id), 0600, WRITE_DURABLE, err);
    return r < 0 ? r : write_note_in(nomad->base.host, directory, &note, err);
}

int nomad_make_data(Nomad *nomad, const char *cluster_id, Error *err) {
    auto_free char *draft = str_printf("%s/new-%s", nomad->home, nomad->role);
    auto_free char *secret_file = path_join(draft, "secret-id");
    auto_free char *id = nomad_random_uuid(nomad);
    auto_free char *secret = nomad_random_uuid(nomad);

    int r = directory_make(draft, 0700, err);
    if (r >= 0)
        r = nomad_write_identity(nomad, draft, id, cluster_id, err);
    if (r >= 0 && !nomad->server)
        r = file_write(secret_file, secret, strlen(secret), 0600, WRITE_DURABLE, err);
    return r < 0 ? r : file_move(draft, nomad->state_directory, err);
}

char *nomad_client_secret(const Nomad *nomad) {
    auto_free char *path = path_join(nomad->state_directory, "secret-id");

    return file_read_line(path);
}

int nomad_write_lone_peer(const Nomad *nomad, const char *directory, const char *id, Error *err) {
    auto_free char *path = path_join(directory, "raft/peers.json");
    auto_free char *address = host_and_port(nomad->base.self.address, nomad->base.self.peer_port);
    auto_json json_object *peers = json_new_array();
    json_object *peer = json_append(peers, json_new_object());

    json_set_string(peer, "id", id);
    json_set_string(peer, "address", address);
    return json_write_file(path, peers, 0644, WRITE_DURABLE, err);
}
