#include "cloud/pci.h"

#include <systemd/sd-device.h>

size_t pci_count(const char *vendor, const char *device) {
    CLEANUP(sd_device_enumerator_unrefp) sd_device_enumerator *walk = NULL;
    size_t count = 0;

    if (sd_device_enumerator_new(&walk) < 0 || sd_device_enumerator_allow_uninitialized(walk) < 0 ||
        sd_device_enumerator_add_match_subsystem(walk, "pci", true) < 0 ||
        sd_device_enumerator_add_match_sysattr(walk, "vendor", vendor, true) < 0 ||
        sd_device_enumerator_add_match_sysattr(walk, "device", device, true) < 0)
        abort(); /* only for want of memory */
    for (sd_device *found = sd_device_enumerator_get_device_first(walk); found;
         found = sd_device_enumerator_get_device_next(walk))
        count++;
    return count;
}
