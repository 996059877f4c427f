#include "engine/contacts.h"

int contacts_ask(const Engine *engine, const Roster *roster, size_t *position, ContactQuestion ask,
                 void *context, Error *err) {
    auto_strlist StrList causes = { 0 };

    for (size_t i = 0; roster && i < roster->voters.count; i++) {
        size_t index = (*position + i) % roster->voters.count;
        if (!contact_is_usable(engine, &roster->voters.items[index]))
            continue;
        if (ask(context, &roster->voters.items[index], err) >= 0) {
            *position = index;
            return 0;
        }
        strlist_add(&causes, err->text);
    }

    /* Sorted, so that the same trouble reads the same and is logged once. */
    strlist_sort(&causes);
    auto_free char *all = strlist_join(&causes, "; ");
    return error_set(err, -EAGAIN, "%s", all[0] ? all : "the roster lists no other");
}
