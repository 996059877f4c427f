#include "volume/layer/luks.h"

#include <sys/mman.h>

#include "base/files.h"
#include "base/random.h"
#include "io/process.h"
#include "volume/disk/mark.h"
#include "volume/layer/key.h"
#include "volume/layer/stack.h"
#include "volume/probe.h"
#include "volume/wipe.h"

enum {
    /* So many bytes cannot be guessed, and need no slow key derivation at each boot. */
    STRONG_KEY_SIZE = 32,

    EXIT_WRONG_KEY = 2,
    EXIT_BUSY = 5,
};

static char *own_name(const Observation *seen) {
    return str_printf("muster-%s", seen->site->volume->name);
}

void luks_observe(Observation *seen) {
    const Disk *below = seen->encrypted,
               *opened = below ? stack_holder(&seen->disks, below, stack_is_encrypted) : NULL;
    auto_free char *own = own_name(seen);
    LuksFacts *luks = &seen->luks;
    Error err;

    /* An array cannot be stopped while this device is open on it. */
    FOR_EACH (disk, &seen->disks) {
        auto_free char *name = stack_is_encrypted(disk) ? disk_attribute(disk, "dm/name") : NULL;
        if (str_eq(name, own) &&
            (stack_is_broken(&seen->disks, disk) || seen->raid_decision.action == ARRAY_STOP))
            STR_COPY(luks->stale, disk->node);
    }
    if (below)
        observe_device(seen, below, &luks->below);
    if (opened) {
        int fd = observation_open(seen, below, &err);
        STR_COPY(luks->opened, opened->node);
        luks->opened_size = opened->size;
        if (fd < 0)
            STR_COPY(luks->below.content.description, err.text);
        else
            probe_signature(fd, &luks->below.content);
    } else if (below)
        (void) observe_content(seen, below, &luks->below);

    /* A read that fails under a mounted volume is no reason to stop its users. */
    const Mount *mount = mount_at(&seen->mounts, seen->site->volume->where);
    if (opened && mount && mount->device == opened->number && luks->below.content.kind == CONTENT_UNREADABLE)
        luks->below.content.kind = CONTENT_SIGNATURE;

    seen->luks_decision = luks_decide(seen->site->volume, luks);
    seen->opened = seen->luks_decision.action == VOLUME_NONE ? opened : NULL;
}

static int run_tool(const char *const *argv, const StrList *environment, Error *err) {
    auto_buffer Buffer output = { 0 };

    int status = process_run(&(Command){ .argv = argv, .environment = environment }, &output, err);
    if (status <= 0)
        return status;

    auto_free char *last = text_last_line(buffer_text(&output));
    error_write(err, status != EXIT_BUSY, "%s: %s", basename(argv[0]), last);
    return status == EXIT_WRONG_KEY ? -EKEYREJECTED : -EIO;
}

/* With the volume key outside the kernel's keyring, the device can grow without the key. */
static int open_device(const Observation *seen, const char *key, Error *err) {
    const VolumeConfig *volume = seen->site->volume;
    const char *node = seen->encrypted->node;
    auto_free char *name = own_name(seen);
    bool read_only = seen->encrypted->read_only || strlist_has(&volume->options, "ro");
    const char *by_key[] = { "cryptsetup",
                             "open",
                             "--type=luks",
                             "--disable-keyring",
                             "--key-file",
                             key,
                             node,
                             name,
                             read_only ? "--readonly" : NULL,
                             NULL };
    const char *by_tpm[] = { SYSTEMD_CRYPTSETUP,
                             "attach",
                             name,
                             node,
                             "-",
                             read_only ? "tpm2-device=auto,headless,read-only" : "tpm2-device=auto,headless",
                             NULL };

    int r = run_tool(key_is_in_tpm(volume) ? by_tpm : by_key, NULL, err);
    if (r == -EKEYREJECTED)
        return error_permanent(err, r,
                               "the key %s does not open %s, which is left untouched; every byte of a key "
                               "counts, a final newline too",
                               key, node);
    return r < 0 ? error_wrap(err, r, "cannot open %s, which is left untouched", node) : 0;
}

/* Bound to no PCR: with no other key, an update of the firmware would lock the data away for good. systemd
 * 249 takes the first key only from the environment, which only root can read. */
static int enrol_tpm(const char *node, const char *secret, Error *err) {
    const char *argv[] = {
        "systemd-cryptenroll", "--tpm2-device=auto", "--tpm2-pcrs=", "--wipe-slot=password", node, NULL
    };
    auto_strlist StrList environment = { 0 };

    strlist_addf(&environment, "PASSWORD=%s", secret);
    return run_tool(argv, &environment, err);
}

/* Until the opened device is marked as empty, the mark below says that this header may be made again. So the
 * header counts only once it has been opened as every later boot will open it. */
static int create(const Observation *seen, const char *key, size_t key_size, const char *secret, Error *err) {
    const VolumeConfig *volume = seen->site->volume;
    const Content *content = &seen->luks.below.content;
    const char *node = seen->encrypted->node;
    auto_free char *name = own_name(seen);
    auto_free char *opened = path_join("/dev/mapper", name);
    auto_strlist StrList argv = { 0 };
    char uuid[64];

    STR_COPY(uuid, content->uuid);
    if (!str_eq(content->type, LUKS_TYPE))
        mark_new_uuid(uuid);
    strlist_split(&argv, "cryptsetup luksFormat --batch-mode --type=luks2", " ");
    if (key_size >= STRONG_KEY_SIZE)
        strlist_split(&argv, "--pbkdf=pbkdf2 --pbkdf-force-iterations=1000", " ");
    if (volume_is_ephemeral(volume))
        strlist_add(&argv, "--label=" LABEL_EPHEMERAL);
    strlist_addf(&argv, "--uuid=%s", uuid);
    strlist_addf(&argv, "--key-file=%s", key);
    strlist_add(&argv, node);

    int r = mark_write_node(node, MARK_LUKS, uuid, err);
    if (r >= 0)
        r = run_tool((const char *const *) argv.items, NULL, err);
    if (r >= 0 && key_is_in_tpm(volume))
        r = enrol_tpm(node, secret, err);
    if (r >= 0)
        r = open_device(seen, key, err);
    if (r >= 0)
        r = wipe_new_device(opened, err);
    return r < 0 ? r : mark_erase_node(node, err);
}

/* The key lives in this process and in a file without a name, which cryptsetup inherits. */
static int create_with_new_key(const Observation *seen, Error *err) {
    auto_free char *first = random_token();
    auto_free char *second = random_token();
    auto_free char *secret = str_printf("%s%s", first, second);
    auto_fd int fd = memfd_create("key", 0);
    auto_free char *path = str_printf("/proc/self/fd/%d", fd);

    if (fd < 0 || fd_write_all(fd, secret, strlen(secret)) < 0)
        return error_errno(err, "cannot make a key");
    return create(seen, path, strlen(secret), secret, err);
}

int luks_act(const Observation *seen, VolumeAction action, Error *err) {
    const VolumeConfig *volume = seen->site->volume;
    const Disk *opened = seen->encrypted && !seen->luks.stale[0]
                             ? stack_holder(&seen->disks, seen->encrypted, stack_is_encrypted)
                             : NULL;
    auto_free char *name = (opened ? disk_attribute(opened, "dm/name") : NULL) ?: own_name(seen);
    auto_free char *key = NULL;
    size_t key_size = 0;

    if (action == LUKS_CLOSE)
        return process_check(&(Command){ .argv = (const char *[]){ "cryptsetup", "close", name, NULL } },
                             err);
    if (!seen->encrypted)
        return error_set(err, -ENODEV, "its disk has gone");

    int r = encryption_key_find(volume, &key, &key_size, err);
    if (action == LUKS_GROW)
        return run_tool(
            (const char *[]){ "cryptsetup", "resize", name, key ? "--key-file" : NULL, key, NULL }, NULL,
            err);
    if (r < 0 || action == LUKS_OPEN)
        return r < 0 ? r : open_device(seen, key, err);
    return key ? create(seen, key, key_size, NULL, err) : create_with_new_key(seen, err);
}
