#include "config/secrets.h"

#include "config/section.h"

static void add_word(const char *word, StrList *out) {
    const char *authority = str_after(word, "https://") ?: str_after(word, "http://");
    const char *path = authority ? strpbrk(authority, "/?") : NULL;

    /* A store's URL grants nothing. */
    if (authority || !strstr(word, "://"))
        strlist_add(out, word);
    if (path)
        strlist_add(out, path);
}

void config_secrets(const Config *config, StrList *out) {
    FOR_EACH (section, &config->sections) {
        const Key *keys = (*section)->kind->keys;
        for (size_t i = 0; keys[i].name; i++) {
            const StrList *words = &(*section)->settings[i].value.words;
            size_t first = keys[i].type == KEY_COMMAND ? 1 : 0; /* errors name the program */
            for (size_t n = first; keys[i].secret && n < words->count; n++)
                add_word(words->items[n], out);
        }
    }
}
