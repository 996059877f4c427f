#include "config/section.h"

#include "base/memory.h"
#include "base/redact.h"

static Setting *setting_of(const Section *section, const Key *key) {
    return &section->settings[key - section->kind->keys];
}

static void setting_clear(Setting *setting) {
    free(setting->origin.file);
    strlist_clear(&setting->lines);
    strlist_clear(&setting->value.words);
    *setting = (Setting){ 0 };
}

Section *section_new(const SectionKind *kind, const char *name) {
    Section *section = NEW(Section);
    size_t count = 0;

    while (kind->keys[count].name)
        count++;
    *section = (Section){ .kind = kind, .name = str_dup(name), .settings = xcalloc(count, sizeof(Setting)) };
    return section;
}

void section_free(Section *section) {
    for (const Key *key = section->kind->keys; key->name; key++)
        setting_clear(setting_of(section, key));
    free(section->settings);
    free(section->origin.file);
    free(section->name);
    free(section);
}

static int unknown_key(const SectionKind *kind, const char *name, Error *err) {
    auto_strlist StrList known = { 0 };

    for (const Key *key = kind->keys; key->name; key++)
        strlist_add(&known, key->name);
    error_write(err, true, "unknown key %.64s= in [%s]; the nearest valid key is %s=", name, kind->name,
                strlist_nearest(&known, name));

    for (const SectionKind *other = section_kinds; other->name; other++)
        if (key_find(other, name))
            return error_permanent(err, -EINVAL, "%s, and %s= belongs in [%s]", err->text, name, other->name);
    return -EINVAL;
}

int section_assign(Section *section, const char *key_name, const char *text, const char *file, unsigned line,
                   Error *err) {
    const Key *key = key_find(section->kind, key_name);

    if (!key)
        return unknown_key(section->kind, key_name, err);

    Setting *setting = setting_of(section, key);
    bool same_file = str_eq(setting->origin.file, file);
    if (!text[0]) {
        setting_clear(setting);
        return 0;
    }
    if (same_file && !key_accumulates(key))
        return error_permanent(err, -EINVAL, "%s= was already set on line %u; keep one of the two", key->name,
                               setting->origin.line);

    /* Parsed aside, so that a faulty line leaves the earlier value standing. */
    CLEANUP(setting_clear) Setting next = { .origin = { str_dup(file), line } };
    if (same_file) {
        strlist_extend(&next.lines, &setting->lines);
        strlist_extend(&next.value.words, &setting->value.words);
    }
    strlist_add(&next.lines, text);
    if (next.lines.count > LIST_LENGTH_MAX)
        return error_permanent(err, -EINVAL, "%s= is repeated more than %d times", key->name,
                               LIST_LENGTH_MAX);
    int r = value_parse(key, text, &next.value, err);
    if (r < 0)
        return r;

    Setting replaced = *setting;
    *setting = next;
    next = replaced;
    return 0;
}

int section_finish(Section *section, Config *config, Error *err) {
    const SectionKind *kind = section->kind;
    int r = 0;

    for (const Key *key = kind->keys; key->name && r >= 0; key++) {
        Setting *setting = setting_of(section, key);
        if (setting->origin.file)
            continue;
        if (key->required && section_is_written(section))
            r = section_error(section, NULL, err, "[%s%s%s] needs %s=", kind->name,
                              section->name[0] ? " " : "", section->name, key->name);
        else if (key->fallback)
            r = value_parse(key, key->fallback, &setting->value, err);
    }
    if (r < 0)
        return r;

    void *target = kind->place(config, section->name);
    *(const Section **) target = section;
    for (const Key *key = kind->keys; key->name; key++)
        value_store(key, &setting_of(section, key)->value, target);
    return 0;
}

static void print_line(const Key *key, const char *text, bool reveal, Buffer *out) {
    const char *authority = key->type == KEY_URL ? strstr(text, "://") : NULL;
    bool has_password = authority && authority[3 + strcspn(authority + 3, "/@")] == '@';

    buffer_printf(out, "%s=%s\n", key->name, !reveal && (key->secret || has_password) ? REDACTED : text);
}

void section_print(const Section *section, bool reveal, Buffer *out) {
    buffer_printf(out, "%s[%s%s%s]\n", out->size > 0 ? "\n" : "", section->kind->name,
                  section->name[0] ? " " : "", section->name);
    for (const Key *key = section->kind->keys; key->name; key++) {
        const Setting *setting = setting_of(section, key);
        FOR_EACH (line, &setting->lines)
            print_line(key, *line, reveal, out);
        if (!setting->origin.file && key->fallback)
            print_line(key, key->fallback, reveal, out);
    }
}

bool section_is_written(const Section *section) {
    return section && section->origin.file;
}

static const Origin *origin_of(const Section *section, const char *key_name) {
    const Key *key = section && key_name ? key_find(section->kind, key_name) : NULL;

    return key && setting_of(section, key)->origin.file ? &setting_of(section, key)->origin : NULL;
}

bool section_has(const Section *section, const char *key) {
    return origin_of(section, key) != NULL;
}

void section_locate(const Section *section, const char *key, Error *err) {
    const Origin *origin = origin_of(section, key);

    if (!origin && section_is_written(section))
        origin = &section->origin;
    if (origin)
        error_prefix(err, "%s:%u", origin->file, origin->line);
}

int section_error_choice(const Section *section, const char *key, const char *value, const StrList *choices,
                         Error *err) {
    error_write(err, true, "%s=%.120s: unknown value", key, value);
    error_add_choices(err, value, choices);
    section_locate(section, key, err);
    return -EINVAL;
}
