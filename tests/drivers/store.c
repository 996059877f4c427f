/* store-driver URL CONFIGURATION: one open store. Requests are get, put, prove, upload, download, list
 * and remove. */
#include "driver.h"

#include <fcntl.h>

#include "cloud/cloud.h"
#include "store/store.h"

static int transfer(Store *store, const char *key, const char *path, bool up, Error *err) {
    auto_fd int fd = open(path, up ? O_RDONLY | O_CLOEXEC : O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

    if (fd < 0)
        return error_errno(err, "cannot open %s", path);
    if (up)
        return store_upload(store, key, (FileRange){ .fd = fd, .size = (uint64_t) lseek(fd, 0, SEEK_END) },
                            err);
    return store_download(store, key, fd, err);
}

static void answer(void *context, json_object *request, json_object *reply) {
    Store *store = context;
    const char *operation = json_get_string(request, "op"), *key = json_get_string(request, "key") ?: "";
    const char *body = json_get_string(request, "body") ?: "";
    auto_buffer Buffer content = { 0 };
    auto_free char *version = NULL;
    const char *outcome = "proven";
    Error err;
    int r;

    if (str_eq(operation, "get")) {
        r = store->ops->get(store, key, &content, &version, &err);
        outcome = r == STORE_FOUND ? "found" : "absent";
    } else if (str_eq(operation, "put")) {
        r = store->ops->put(store, key, body, strlen(body), json_get_string(request, "version"), &err);
        outcome = r == STORE_WRITTEN ? "written" : "conflict";
    } else if (str_eq(operation, "upload")) {
        r = transfer(store, key, json_get_string(request, "path"), true, &err);
        outcome = "written";
    } else if (str_eq(operation, "download")) {
        r = transfer(store, key, json_get_string(request, "path"), false, &err);
        outcome = r == STORE_FOUND ? "found" : "absent";
    } else if (str_eq(operation, "list")) {
        auto_strlist StrList names = { 0 };
        r = store_list(store, key, &names, &err);
        json_set(reply, "names", json_from_strlist(&names));
        outcome = "listed";
    } else if (str_eq(operation, "remove")) {
        r = store_remove(store, key, &err);
        outcome = "removed";
    } else
        r = store_prove(store, key, &err);

    json_set_string(reply, "outcome", r >= 0 ? outcome : err.permanent ? "refused" : "unknown");
    json_set_string(reply, "error", r >= 0 ? "" : err.text);
    json_set_bool(reply, "denied", r == -EACCES);
    json_set_string(reply, "body", content.data);
    json_set_string(reply, "version", version);
}

int main(int argc, char **argv) {
    auto_sources Sources sources = { 0 };
    auto_config Config *config = NULL;
    auto_node Node node = { 0 };
    auto_store Store *store = NULL;
    Error err = { .text = "usage: store-driver URL CONFIGURATION" };

    int r = argc == 3 ? sources_add(&sources, "argument", argv[2], strlen(argv[2]), &err) : -EINVAL;
    if (r >= 0)
        r = config_parse(&sources, &config, &err);
    if (r >= 0) {
        node.platform = str_dup(cloud_select(config)->name);
        r = store_open(argv[1], config, &node, &store, &err);
    }
    if (r < 0) {
        (void) fprintf(stderr, "%s\n", err.text);
        return EXIT_FAILURE;
    }
    return driver_serve(answer, store);
}
