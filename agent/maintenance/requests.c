#include "maintenance/requests.h"

#include <fcntl.h>

#include "io/json.h"

static char *path_of(const char *runtime_directory, TurnPurpose purpose, const char *ending) {
    return str_printf("%s/%s%s", runtime_directory, turn_purpose_name(purpose), ending);
}

static bool command_runs(const char *runtime_directory, TurnPurpose purpose) {
    auto_free char *path = path_of(runtime_directory, purpose, ".lock");
    auto_fd int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct flock lock = { .l_type = F_WRLCK };

    return fd >= 0 && fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

static json_object *read_file(const char *runtime_directory, TurnPurpose purpose, const char *ending) {
    auto_free char *path = path_of(runtime_directory, purpose, ending);
    json_object *record = NULL;

    (void) json_read_file(path, &record, &(Error){ 0 });
    return record;
}

Request request_read(const char *runtime_directory, TurnPurpose purpose) {
    auto_json json_object *asked = read_file(runtime_directory, purpose, "-request.json");
    Request request = { purpose };

    /* Read again, since the command may have kept it just before it ended. */
    if (asked && !json_get_bool(asked, "kept") && !command_runs(runtime_directory, purpose)) {
        json_object_put(asked);
        asked = read_file(runtime_directory, purpose, "-request.json");
        if (!json_get_bool(asked, "kept"))
            return request;
    }
    if (!asked)
        return request;

    auto_json json_object *answer = read_file(runtime_directory, purpose, "-answer.json");
    request = (Request){ purpose, json_get_u64(asked, "id"), json_get_bool(asked, "kept"), REQUEST_WAITING };
    if (answer && json_get_u64(answer, "id") == request.id) {
        request.state = (RequestState) MIN(json_get_u64(answer, "state"), REQUEST_REFUSED);
        STR_COPY(request.detail, json_get_string(answer, "detail"));
    }
    return request;
}

int request_lock(const char *runtime_directory, TurnPurpose purpose, int *ret_fd, Error *err) {
    auto_free char *path = path_of(runtime_directory, purpose, ".lock");
    auto_fd int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);

    if (fd < 0)
        return error_errno(err, "this needs root: cannot write %s", path);
    if (fcntl(fd, F_OFD_SETLK, &(struct flock){ .l_type = F_WRLCK }) < 0)
        return error_set(err, -EBUSY, "another muster %s is running on this node",
                         turn_purpose_name(purpose));
    *ret_fd = take_fd(&fd);
    return 0;
}

int request_write(const char *runtime_directory, const Request *request, Error *err) {
    auto_free char *path = path_of(runtime_directory, request->purpose, "-request.json");
    auto_json json_object *record = json_new_object();

    json_set_u64(record, "id", request->id);
    json_set_bool(record, "kept", request->kept);
    return json_write_file(path, record, 0644, WRITE_VOLATILE, err);
}

int request_withdraw(const char *runtime_directory, TurnPurpose purpose, Error *err) {
    auto_free char *path = path_of(runtime_directory, purpose, "-request.json");

    return file_remove(path, err);
}

int request_answer(const char *runtime_directory, Request *request, RequestState state, const char *detail,
                   Error *err) {
    if (request->state == REQUEST_NONE || (request->state == state && str_eq(request->detail, detail)))
        return 0;

    auto_free char *path = path_of(runtime_directory, request->purpose, "-answer.json");
    auto_json json_object *record = json_new_object();
    json_set_u64(record, "id", request->id);
    json_set_u64(record, "state", state);
    json_set_string(record, "detail", detail);
    request->state = state;
    STR_COPY(request->detail, detail);
    return json_write_file(path, record, 0644, WRITE_VOLATILE, err);
}
