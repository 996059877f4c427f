#include "config/secrets.h"

#include "config/settings.h"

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
    FOR_EACH (section, &config->sections)
        FOR_EACH (setting, &(*section)->settings) {
            const StrList *words = &setting->value.words;
            size_t first = setting->key->type == KEY_COMMAND ? 1 : 0; /* errors name the program */
            for (size_t n = first; setting->key->secret && n < words->count; n++)
                add_word(words->items[n], out);
        }
}
