#include "cloud/nocloud.h"

#include "base/files.h"
#include "cloud/drive/drive.h"
#include "config/userdata.h"

static const char *const seed_files[] = {
    "/var/lib/cloud/seed/nocloud/user-data",
    "/var/lib/cloud/seed/nocloud-net/user-data",
    "/var/lib/cloud/instance/user-data.txt",
};

int nocloud_user_data(const Config *config, Buffer *out, Error *err) {
    /* The machine's user data is root's alone, and so not meant for anyone else's `muster run`. */
    bool is_root = geteuid() == 0;

    if (is_root || config->endpoints.drive) {
        int r = drive_read_file(config, "cidata", "user-data", USERDATA_SIZE_MAX, out, err);
        if (r == -ENODEV && config->endpoints.drive)
            return error_permanent(err, r, "%s; correct Drive=", err->text);
        if (r != -ENODEV)
            return r == -ENOENT ? 0 : r;
    }
    for (size_t i = 0; is_root && i < ELEMENTS(seed_files); i++) {
        int r = file_read(seed_files[i], USERDATA_SIZE_MAX, out, err);
        if (r != -ENOENT)
            return r;
    }
    return error_set(err, -ENOMEDIUM, "there is no cidata drive or seed directory");
}
