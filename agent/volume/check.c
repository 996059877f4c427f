#include "base/files.h"
#include "base/memory.h"
#include "io/process.h"
#include "volume/attach/attach.h"
#include "volume/disk/selector.h"
#include "volume/fs/registry.h"
#include "volume/layer/key.h"
#include "volume/layer/luks.h"
#include "volume/layout.h"
#include "volume/volume.h"

enum {
    UNIT_NAME_MAX = 255,
    BINDS_MAX = 16,
    SWAP_LABEL_MAX = 15,
    OWNER_LENGTH_MAX = 128,
};

static bool is_system_directory(const char *path) {
    static const char *const exactly[] = { "/",
                                           "/root",
                                           "/run",
                                           "/tmp",
                                           "/var",
                                           "/var/lib",
                                           "/var/log",
                                           "/var/tmp",
                                           "/var/cache",
                                           "/usr/local",
                                           "/usr/local/bin",
                                           "/usr/local/sbin",
                                           "/usr/local/lib" };
    static const char *const trees[] = {
        "/bin",
        "/boot",
        "/dev",
        "/efi",
        "/etc",
        "/lib",
        "/lib32",
        "/lib64",
        "/proc",
        "/sbin",
        "/sys",
        "/usr",
        "/run/muster",
        "/run/systemd",
        "/run/udev",
        "/var/run",
        "/var/lock",
        "/var/lib/dpkg",
        "/var/lib/rpm",
        "/var/lib/muster",
        "/var/lib/systemd",
        "/var/log/journal",
    };

    for (size_t i = 0; i < ELEMENTS(exactly); i++)
        if (str_eq(path, exactly[i]))
            return true;
    for (size_t i = 0; i < ELEMENTS(trees); i++)
        if (path_within(path, trees[i]) && !path_within(path, "/usr/local"))
            return true;
    return false;
}

/* Unit files give these a meaning of their own. */
static bool is_plain(const char *text) {
    auto_free char *visible = str_visible(text);

    return str_eq(text, visible) && !strpbrk(text, "\\\"'");
}

static bool is_normal_path(const char *path) {
    auto_free char *closed = str_printf("%s/", path);

    return path[0] == '/' && !strstr(closed, "//") && !strstr(closed, "/./") && !strstr(closed, "/../");
}

static int check_mount_point(const VolumeConfig *volume, const char *key, const char *path, Error *err) {
    size_t unit_length = strlen(".mount");

    for (const char *p = path + 1; *p; p++)
        unit_length += strchr(LETTERS DIGITS "/:_.", *p) ? 1 : strlen("\\x00");
    if (is_system_directory(path))
        return section_error(
            volume->source, key, err,
            "%s=: %s is a system directory, and a volume would hide what is in it; choose one "
            "such as /srv/%s",
            key, path, volume->name);
    if (!is_plain(path))
        return section_error(volume->source, key, err,
                             "%s=: a mount point cannot hold quotes, backslashes or control characters", key);
    if (unit_length > UNIT_NAME_MAX)
        return section_error(volume->source, key, err, "%s=: the path is too long to name a mount unit", key);
    return 0;
}

static int check_binds(const VolumeConfig *volume, Error *err) {
    if (volume->bind.count > BINDS_MAX)
        return section_error(volume->source, "Bind", err, "Bind= takes at most %d items", BINDS_MAX);
    FOR_EACH (bind, &volume->bind) {
        const char *colon = strchr(*bind, ':');
        auto_free char *root = str_printf("/%.*s", (int) strcspn(*bind, ":"), *bind);
        if (!colon || !is_normal_path(root) || !is_plain(root) || !is_normal_path(colon + 1))
            return section_error(volume->source, "Bind", err,
                                 "Bind=%.120s: expected SUBDIRECTORY:/absolute/target, such as "
                                 "docker:/var/lib/docker, without . or .. or a slash at the end",
                                 *bind);
    }
    return 0;
}

static int check_mount_points(const VolumeConfig *volume, Error *err) {
    auto_mount_points MountPoints points = mount_points_of(volume);

    FOR_EACH (point, &points) {
        int r = check_mount_point(volume, point == points.items ? "Where" : "Bind", point->path, err);
        if (r < 0)
            return r;
        FOR_EACH (other, &points)
            if (other != point && path_within(point->path, other->path))
                return section_error(volume->source, "Bind", err,
                                     "Bind=: %s and %s overlap; give each its own directory", point->path,
                                     other->path);
    }
    return 0;
}

static int check_options(const VolumeConfig *volume, Error *err) {
    auto_strlist StrList reserved = { 0 };

    /* Each would mount something other than the file system that was examined, or not now. */
    strlist_split(&reserved, "bind rbind move remount loop offset sizelimit noauto x-systemd.automount", " ");
    FOR_EACH (option, &volume->options) {
        auto_free char *name = str_ndup(*option, strcspn(*option, "="));
        if (strlist_has(&reserved, name) || !is_plain(*option))
            return section_error(volume->source, "Options", err, "Options=: %.120s cannot be used here",
                                 *option);
    }
    return 0;
}

static bool is_owner(const char *owner) {
    const char *colon = strchr(owner, ':');

    return str_only(owner, LETTERS DIGITS "._-@$:") && strlen(owner) <= OWNER_LENGTH_MAX &&
           (!colon || (colon != owner && colon[1] && !strchr(colon + 1, ':')));
}

static int check_devices(const VolumeConfig *volume, Error *err) {
    auto_strlist StrList devices = volume_devices(volume);
    auto_strlist StrList earlier = { 0 };
    const Section *source = volume->source;

    if (devices.count == 0 || devices.count > RAID_DISKS_MAX)
        return section_error(source, "Device", err, "Device= takes 1 to %d disks", RAID_DISKS_MAX);
    FOR_EACH (device, &devices) {
        auto_free char *canonical = selector_canonical(*device);
        if (selector_check(*device, err) < 0)
            return section_error(source, "Device", err, "Device=%.120s: %s", *device, err->text);
        if (volume->raid && (selector_needs_cloud(*device) || selector_is_label(*device)))
            return section_error(source, "Device", err, "Device=%.120s cannot name a member of an array",
                                 *device);
        if (volume->encrypt && selector_is_label(*device))
            return section_error(source, "Device", err,
                                 "Device=%.120s: encryption hides the label; name the disk", *device);
        if (strlist_has(&earlier, canonical))
            return section_error(source, "Device", err, "Device= names %.120s twice", *device);
        strlist_add(&earlier, canonical);
    }
    if (volume->disks && (!volume->raid || volume->disks < devices.count))
        return section_error(source, "Disks", err,
                             "Disks= needs Raid=, and cannot be less than Device= lists");

    const DiskSelector *form = selector_form(devices.items[0]);
    if (volume->raid && devices.count == 1 && !volume->disks && !(form && form->count))
        return section_error(
            source, "Device", err,
            "Device=%.120s does not say how many disks to wait for; add Disks=", devices.items[0]);
    if (volume->encrypt && encryption_key_check(volume, err) < 0)
        return section_error(source, "Encrypt", err, "Encrypt=: %s", err->text);
    return 0;
}

/* Each would make mkfs write to another place, or not at all, or without the label of an unfinished one. */
static int check_mkfs_options(const VolumeConfig *volume, const char *reserved_flags, Error *err) {
    FOR_EACH (word, &volume->mkfs_options)
        if (strchr(*word, '/') || strstr(*word, "offset=") || strstr(*word, "device=") ||
            strstr(*word, "dev=") || str_after(*word, "--label") || str_eq(*word, "--") ||
            (strstr(*word, "discard") && !strstr(*word, "nodiscard")) ||
            ((*word)[0] == '-' && (*word)[1] != '-' && strpbrk(*word, reserved_flags)))
            return section_error(volume->source, "MkfsOptions", err,
                                 "MkfsOptions=: %.120s cannot be used here%s", *word,
                                 str_after(*word, "-L") ? "; use Label=" : "");
    return 0;
}

static int check_type(const VolumeConfig *volume, Error *err) {
    static const char *const not_for_swap[] = { "Where", "Bind", "Owner", "Mode" };
    const FilesystemOps *ops = filesystem_find(volume->type);
    const Section *source = volume->source;
    size_t label_max = ops ? ops->label_max : SWAP_LABEL_MAX;

    if (!ops && !str_eq(volume->type, "swap")) {
        auto_strlist StrList names = { 0 };
        for (const FilesystemOps *const *other = filesystems; *other; other++)
            strlist_add(&names, (*other)->name);
        strlist_add(&names, "swap");
        return section_error_choice(source, "Type", volume->type, &names, err);
    }
    if (ops && !volume->where)
        return section_error(source, NULL, err, "[Volume %s] needs Where=", volume->name);
    for (size_t i = 0; !ops && i < ELEMENTS(not_for_swap); i++)
        if (section_has(source, not_for_swap[i]))
            return section_error(source, not_for_swap[i], err, "%s= has no effect with Type=swap",
                                 not_for_swap[i]);
    if (volume->label && (strlen(volume->label) > label_max || str_eq(volume->label, LABEL_UNFINISHED)))
        return section_error(source, "Label", err,
                             "Label=: %s takes at most %zu bytes, and " LABEL_UNFINISHED " is muster's own",
                             volume->type, label_max);
    return check_mkfs_options(volume, ops ? ops->reserved_flags : "LVh", err);
}

int volume_check_programs(const VolumeConfig *volume, Error *err) {
    const struct {
        bool needed;
        const char *key, *program;
    } needs[] = {
        { volume->raid, "Raid", "mdadm" },
        { volume->encrypt, "Encrypt", "cryptsetup" },
        { key_is_in_tpm(volume), "Encrypt", "systemd-cryptenroll" },
        { key_is_in_tpm(volume), "Encrypt", SYSTEMD_CRYPTSETUP },
    };

    for (size_t i = 0; i < ELEMENTS(needs); i++) {
        auto_free char *path = needs[i].needed ? program_find(needs[i].program) : NULL;
        if (needs[i].needed && !path)
            return section_error(volume->source, needs[i].key, err,
                                 "%s= needs %s, which is not installed; add it to the image", needs[i].key,
                                 needs[i].program);
    }
    return 0;
}

static int check_volume(const VolumeConfig *volume, Error *err) {
    const Section *source = volume->source;

    if (check_devices(volume, err) < 0 || check_type(volume, err) < 0)
        return -EINVAL;
    if (attach_check_config(volume, err) < 0)
        return -EINVAL;
    if (volume->owner && !is_owner(volume->owner))
        return section_error(source, "Owner", err, "Owner=%.120s: expected USER or USER:GROUP",
                             volume->owner);
    if (volume->mode &&
        (!str_only(volume->mode, "01234567") || strlen(volume->mode) < 3 || strlen(volume->mode) > 4))
        return section_error(source, "Mode", err, "Mode=%.120s: expected an octal mode such as 0750",
                             volume->mode);
    FOR_EACH (unit, &volume->before)
        if (str_after(*unit, "muster-") || strstr(*unit, "@.") || !str_ends_with(*unit, ".service"))
            return section_error(source, "Before", err,
                                 "Before=%s: name a service; other units would make an ordering cycle, and "
                                 "muster's own units and templates cannot be named",
                                 *unit);

    int r = check_options(volume, err);
    if (r >= 0)
        r = check_binds(volume, err);
    return r < 0 ? r : check_mount_points(volume, err);
}

static int check_pair(const VolumeConfig *volume, const VolumeConfig *earlier, Error *err) {
    auto_strlist StrList devices = volume_devices(volume);
    auto_strlist StrList earlier_devices = volume_devices(earlier);
    auto_mount_points MountPoints points = mount_points_of(volume);
    auto_mount_points MountPoints earlier_points = mount_points_of(earlier);

    FOR_EACH (device, &devices)
        FOR_EACH (other, &earlier_devices) {
            auto_free char *ours = selector_canonical(*device);
            auto_free char *theirs = selector_canonical(*other);
            if (str_eq(ours, theirs))
                return section_error(
                    volume->source, "Device", err,
                    "volumes %s and %s name the same disk, %.120s; use Bind= to show one disk in two places",
                    earlier->name, volume->name, *device);
        }
    FOR_EACH (point, &points)
        FOR_EACH (other, &earlier_points)
            if (str_eq(point->path, other->path))
                return section_error(volume->source, point == points.items ? "Where" : "Bind", err,
                                     "volumes %s and %s have the same mount point, %s", earlier->name,
                                     volume->name, point->path);
    return 0;
}

/* Places the volumes outermost first; any that is left waits for itself. */
static int check_nesting(const Config *config, Error *err) {
    auto_strlist StrList placed = { 0 };

    for (size_t before = SIZE_MAX; before != placed.count;) {
        before = placed.count;
        FOR_EACH (volume, &config->volumes) {
            bool blocked = strlist_has(&placed, volume->name);
            FOR_EACH (outer, &config->volumes)
                blocked = blocked || (!strlist_has(&placed, outer->name) && volume_is_inside(volume, outer));
            if (!blocked)
                strlist_add(&placed, volume->name);
        }
    }
    FOR_EACH (volume, &config->volumes) {
        if (!strlist_has(&placed, volume->name))
            return section_error(
                volume->source, "Where", err,
                "volume %s can never be mounted: volumes have mount points inside each other", volume->name);
        FOR_EACH (outer, &config->volumes)
            if (volume->required && !outer->required && volume_is_inside(volume, outer))
                return section_error(volume->source, "Where", err,
                                     "volume %s is required, but lies inside volume %s, which is not",
                                     volume->name, outer->name);
    }
    return 0;
}

int volume_check_config(const Config *config, Error *err) {
    FOR_EACH (volume, &config->volumes) {
        int r = check_volume(volume, err);
        for (const VolumeConfig *earlier = config->volumes.items; r >= 0 && earlier < volume; earlier++)
            r = check_pair(volume, earlier, err);
        if (r < 0)
            return r;
    }
    return check_nesting(config, err);
}

int volume_check_data_directory(const Config *config, const char *directory, bool belongs_on_volume,
                                Error *err) {
    auto_free char *parent = path_parent(directory);
    auto_free char *real = realpath(directory, NULL) ?: realpath(parent, NULL);
    auto_strlist StrList entries = { 0 };
    const VolumeConfig *unused = NULL;

    FOR_EACH (volume, &config->volumes) {
        const char *mount_point =
            volume_mount_above(volume, directory) ?: volume_mount_above(volume, real ?: directory);

        /* An optional volume that is late would look like lost data. */
        if (mount_point && !volume->required)
            return section_error(volume->source, "Required", err,
                                 "Required=no: %s holds the cluster's data, so this volume is required",
                                 mount_point);
        if (mount_point && volume_is_ephemeral(volume) && str_eq(config->cluster.role, "voter"))
            return section_error(volume->source, "Encrypt", err,
                                 "Encrypt=ephemeral: %s holds a voter's data, which every reboot would "
                                 "destroy; use a lasting key",
                                 mount_point);
        belongs_on_volume = belongs_on_volume && !mount_point;
        unused = unused ?: volume->where ? volume : NULL;
    }
    if (!belongs_on_volume || !unused || (directory_list(directory, &entries, err) >= 0 && entries.count > 0))
        return 0;
    return section_error(
        unused->source, "Where", err,
        "no volume holds %s, so %s would keep its data on the root disk; set Where=%s, or set "
        "DataDirectory= to where the data belongs",
        directory, config->cluster.type, parent);
}
