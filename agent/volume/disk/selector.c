#include "volume/disk/selector.h"

#include "cloud/cloud.h"
#include "volume/disk/hardware.h"

enum {
    SELECTOR_LENGTH_MAX = 1024
};

static char *serial_of(const Disk *disk) {
    return str_dup(disk->serial);
}

static char *wwn_of(const Disk *disk) {
    return str_dup(disk->wwn);
}

static char *label_of(const Disk *disk) {
    return selector_any_text(disk->label);
}

static const DiskSelector plain_selectors[] = {
    { "serial:", "serial:TEXT", selector_any_text, serial_of },
    { "wwn:", "wwn:0x5000c50015ea71ac", wwn_normalise, wwn_of },
    { "label:", "label:TEXT", selector_any_text, label_of },
};

/* The clouds' forms come first, as the most telling. NULL past the last. */
static const DiskSelector *form_at(size_t index) {
    for (const CloudOps *const *cloud = platforms; *cloud; cloud++)
        for (const DiskSelector *form = (*cloud)->disk_selectors; form && form->prefix; form++)
            if (index-- == 0)
                return form;
    return index < ELEMENTS(plain_selectors) ? &plain_selectors[index] : NULL;
}

const DiskSelector *selector_form(const char *device) {
    const DiskSelector *form = NULL;

    for (size_t i = 0; (form = form_at(i)); i++)
        if (form->count ? str_eq(device, form->prefix) : str_after(device, form->prefix) != NULL)
            break;
    return form;
}

char *selector_examples(bool to_attach) {
    auto_strlist StrList examples = { 0 };
    const DiskSelector *form = NULL;

    for (size_t i = 0; (form = form_at(i)); i++)
        if (to_attach ? form->to_attach != NULL : !form->is_pool)
            strlist_add(&examples, to_attach ? form->to_attach : form->example);
    return strlist_join(&examples, ", ");
}

int selector_check(const char *device, Error *err) {
    const DiskSelector *form = selector_form(device);

    if (strlen(device) > SELECTOR_LENGTH_MAX)
        return error_permanent(err, -EINVAL, "it is longer than %d bytes", SELECTOR_LENGTH_MAX);
    if (selector_is_path(device))
        return 0;
    if (form) {
        auto_free char *value = form->canonical(str_after(device, form->prefix));
        return value ? 0 : error_permanent(err, -EINVAL, "expected something like %s", form->example);
    }

    auto_free char *all = selector_examples(false);
    return error_permanent(err, -EINVAL,
                           "expected an absolute path or one of %s; `muster disks` lists what fits", all);
}

char *selector_canonical(const char *device) {
    const DiskSelector *form = selector_form(device);
    auto_free char *value = form ? form->canonical(str_after(device, form->prefix)) : NULL;

    return value ? str_printf("%s%s", form->prefix, value) : str_dup(device);
}

bool selector_matches(const char *device, const Disk *disk) {
    const DiskSelector *form = selector_form(device);
    auto_free char *wanted = form && form->of_disk ? form->canonical(str_after(device, form->prefix)) : NULL;
    auto_free char *own = wanted ? form->of_disk(disk) : NULL;

    return wanted && (str_eq(wanted, own) || (form->also_matches && form->also_matches(wanted, disk)));
}

void selectors_of_disk(const Disk *disk, StrList *out) {
    const DiskSelector *form = NULL;

    for (size_t i = 0; (form = form_at(i)); i++) {
        auto_free char *value = form->of_disk ? form->of_disk(disk) : NULL;
        if (value)
            strlist_addf(out, "%s%s", form->prefix, value);
    }
}

int selector_count(const Config *config, const char *device, size_t *ret, Error *err) {
    const DiskSelector *form = selector_form(device), *here = cloud_select(config)->disk_selectors;

    while (here && here->prefix && here != form)
        here++;
    return form && form->count ? form->count(here == form ? config : NULL, ret, err) : 0;
}

bool selector_expects_ntfs(const Disk *disk) {
    const DiskSelector *form = NULL;

    for (size_t i = 0; (form = form_at(i)); i++)
        if (form->comes_with_ntfs && selector_matches(form->prefix, disk))
            return true;
    return false;
}
