#include "config/keys.h"

size_t key_table_index(const KeyTable *table) {
    size_t index = 0;

    while (key_table(index) != table)
        index++;
    return index;
}

const KeyTable *section_kind_find(const char *name) {
    FOR_EACH_TABLE (table)
        if (str_eq(table->section, name))
            return table;
    return NULL;
}

const char *section_with_key(const char *name, const char *preferred) {
    const char *found = NULL;

    FOR_EACH_TABLE (table)
        for (const Key *key = table->keys; key->name; key++)
            if (str_eq(key->name, name) && (!found || str_eq(key_section(table, key), preferred)))
                found = key_section(table, key);
    return found;
}
