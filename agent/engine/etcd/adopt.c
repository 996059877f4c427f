#include "engine/etcd/adopt.h"

#include <ctype.h>
#include <fcntl.h>

#include "base/resolve.h"
#include "engine/etcd/api.h"
#include "engine/etcd/tls.h"
#include "engine/foreign.h"

/* Without these, a member would fill up, refuse what it took before, or admit whom it kept out. */
#define VITAL_FLAGS                                                                                          \
    "quota-backend-bytes auto-compaction-mode auto-compaction-retention max-request-bytes max-txn-ops "      \
    "auth-token client-crl-file peer-crl-file cipher-suites tls-min-version client-cert-allowed-hostname "   \
    "peer-cert-allowed-cn peer-cert-allowed-hostname"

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

/* What follows the flag's name, in any of these spellings: "--a-b=1", "-a-b", "ETCD_A_B=1", "a-b: 1". */
static const char *value_of(const char *setting, const char *flag) {
    setting = str_after(setting, "ETCD_") ?: setting + strspn(setting, "- ");
    for (; *flag; flag++, setting++)
        if (*flag != (*setting == '_' ? '-' : tolower((unsigned char) *setting)))
            return NULL;
    return strchr("=:", *setting) ? setting + strspn(setting, "=: ") : NULL;
}

static const char *const *find_setting(const StrList *settings, const char *flag) {
    FOR_EACH (setting, settings)
        if (value_of(*setting, flag))
            return (const char *const *) setting;
    return NULL;
}

/* At its next start, the member gets only muster's flags and those of Option=. */
static int check_flags_are_kept(const Etcd *etcd, Error *err) {
    auto_free char *database = path_join(etcd->member_directory, "snap/db");
    auto_free char *process = foreign_find_process(database);
    auto_strlist StrList settings = { 0 };
    auto_strlist StrList vital = { 0 };

    if (!process)
        return 0;
    foreign_read(process, "cmdline", &settings);
    foreign_read(process, "environ", &settings);

    const char *const *named = find_setting(&settings, "config-file");
    const char *file = !named                               ? NULL
                       : value_of(*named, "config-file")[0] ? value_of(*named, "config-file")
                                                            : named[1];
    auto_free char *within = file ? str_printf("%s/%s", file[0] == '/' ? "root" : "cwd", file) : NULL;
    if (within)
        foreign_read(process, within, &settings);

    strlist_split(&vital, VITAL_FLAGS, " ");
    FOR_EACH (flag, &vital)
        if (find_setting(&settings, *flag) && !find_setting(&etcd->config->options, *flag))
            return section_error(etcd->config->source, "Option", err,
                                 "this etcd runs with %s, and would lose that at its next start; add "
                                 "Option=%s=VALUE to [Etcd]",
                                 *flag, *flag);
    return 0;
}

/* Both ports are tried now, since a mismatch would otherwise show only at etcd's next start. */
int etcd_prepare_adoption(Engine *engine, UNUSED const Roster *known, UNUSED EngineData *data, Error *err) {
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
    return check_flags_are_kept(etcd, err);
}
