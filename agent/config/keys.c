#include "config/keys.h"

#include <strings.h>

size_t key_table_index(const KeyTable *table) {
    size_t index = 0;

    while (key_table(index) != table)
        index++;
    return index;
}

const KeyTable *section_kind_find(const char *name) {
    FOR_EACH_TABLE (table)
        if (strcasecmp(table->section, name) == 0)
            return table;
    return NULL;
}

const char *section_with_key(const char *name) {
    FOR_EACH_TABLE (table)
        for (const Key *key = table->keys; key->name; key++)
            if (strcasecmp(key->name, name) == 0)
                return key_section(table, key);
    return NULL;
}
