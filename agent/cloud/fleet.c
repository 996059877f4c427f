#include "cloud/fleet.h"

int vms_take_listing(Vms *vms, const Vms *listed, const char *own_id, Error *err) {
    bool shows_self = false;

    FOR_EACH (found, listed) {
        shows_self |= str_eq(found->id, own_id);
        FOR_EACH (vm, vms)
            if (str_eq(vm->id, found->id))
                *vm = *found;
    }
    if (!shows_self)
        return error_set(err, -EAGAIN,
                         "the cloud's listing does not show this VM, so it proves nothing about others; if "
                         "that lasts, check that the credentials are of this VM's account");
    return 0;
}
