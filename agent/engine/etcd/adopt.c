#include "engine/etcd/adopt.h"

#include <fcntl.h>

#include "base/resolve.h"
#include "engine/etcd/api.h"
#include "engine/etcd/tls.h"

/* etcd locks the log files that it still needs. Asking about a lock takes none. */
int etcd_data_is_held(const Etcd *etcd, Error *err) {
    auto_free char *directory = path_join(etcd->member_directory, "wal");
    auto_strlist StrList names = { 0 };

    int r = directory_list(directory, &names, err);
    if (r < 0)
        return r == -ENOENT ? 0 : r;
    FOR_EACH (name, &names) {
        auto_free char *path = path_join(directory, *name);
        auto_fd int fd = path_open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK, "read", err);
        struct flock lock = { .l_type = F_WRLCK };
        if (fd == -ENOENT)
            continue;
        if (fd < 0)
            return fd;
        if (fcntl(fd, F_OFD_GETLK, &lock) < 0)
            return error_errno(err, "cannot tell whether %s is in use", path);
        if (lock.l_type != F_UNLCK)
            return 1;
    }
    return 0;
}

/* Both ports are tried now, since a mismatch would otherwise show only at etcd's next start. */
int etcd_prepare_adoption(Engine *engine, Error *err) {
    Etcd *etcd = as_etcd(engine);
    EtcdStatus status;

    int r = etcd_data_is_held(etcd, err);
    if (r == 0)
        return error_permanent(err, -ESRCH, "no etcd is running on %s; start it as before",
                               etcd->config->data_directory);
    if (r > 0 && (r = etcd_provide_secrets(engine, err)) == 0)
        return section_error(
            etcd->config->source, "TLS", err,
            "this etcd would not trust a CA that muster makes; in [Etcd], set CAFile= and CAKeyFile=, "
            "TLS=provided or TLS=off, to match it");
    if (r < 0)
        return r;

    if (etcd_status(etcd, &engine->self, &status, err) < 0)
        return error_permanent(
            err, -EINVAL,
            "etcd's client port does not answer as Address=, ClientPort= and TLS= say (%s); an etcd "
            "with --config-file also needs enable-grpc-gateway",
            err->text);
    if (etcd_greet_peer(etcd, &engine->self, err) < 0)
        return error_permanent(err, -EINVAL,
                               "etcd's peer port does not answer as Address=, PeerPort= and TLS= say (%s)",
                               err->text);
    return 0;
}
