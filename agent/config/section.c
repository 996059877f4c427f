#include "config/section.h"

#include <strings.h>

#include "base/memory.h"
#include "base/redact.h"
#include "config/settings.h"
#include "config/spelling.h"

static Setting *setting_named(const Section *section, const char *name) {
    FOR_EACH (setting, &section->settings)
        if (name && strcasecmp(setting->key->name, name) == 0)
            return setting;
    return NULL;
}

static void setting_clear(Setting *setting) {
    free(setting->origin.file);
    strlist_clear(&setting->lines);
    strlist_clear(&setting->value.words);
    *setting = (Setting){ setting->table, setting->key, .faulty = setting->faulty };
}

Section *section_new(const KeyTable *kind, const char *name) {
    Section *section = NEW(Section);

    *section = (Section){ .kind = kind, .name = str_dup(name) };
    FOR_EACH_TABLE (table)
        for (const Key *key = table->keys; key->name; key++)
            if (str_eq(key_section(table, key), kind->section))
                *APPEND(&section->settings) = (Setting){ table, key };
    return section;
}

void section_free(Section *section) {
    FOR_EACH (setting, &section->settings)
        setting_clear(setting);
    free(section->settings.items);
    free(section->origin.file);
    free(section->name);
    free(section);
}

static int unknown_key(Section *section, const char *name, Error *err) {
    const char *other = section_with_key(name);
    auto_strlist StrList known = { 0 };

    FOR_EACH (setting, &section->settings)
        strlist_add(&known, setting->key->name);
    const char *nearest = strlist_nearest(&known, name);
    setting_named(section, nearest)->faulty |= str_distance(name, nearest) <= strlen(nearest) / 2;
    error_write(err, true, "unknown key %.64s= in [%s]; the nearest valid key is %s=", name,
                section->kind->section, nearest);
    return other ? error_permanent(err, -EINVAL, "%s, and %s= belongs in [%s]", err->text, name, other)
                 : -EINVAL;
}

static int error_in_value(const Key *key, const char *text, Error *err) {
    const char *cause = spelling_doubt_template(text);

    return error_permanent(err, -EINVAL, "%s=%.120s: %s", key->name, key->secret ? "" : text,
                           cause ?: err->text);
}

static int assign(Setting *setting, const char *text, const char *file, unsigned line, Error *err) {
    const Key *key = setting->key;
    bool same_file = str_eq(setting->origin.file, file);
    if (!text[0]) {
        setting_clear(setting);
        return 0;
    }
    if (same_file && !key_accumulates(key))
        return error_permanent(err, -EINVAL, "%s= was already set on line %u; keep one of the two", key->name,
                               setting->origin.line);

    /* Parsed aside, so that a faulty line leaves the earlier value standing. */
    CLEANUP(setting_clear)
    Setting next = { setting->table, key, .origin = { str_dup(file), line }, .faulty = setting->faulty };
    if (same_file) {
        strlist_extend(&next.lines, &setting->lines);
        strlist_extend(&next.value.words, &setting->value.words);
    }
    strlist_add(&next.lines, text);
    if (next.lines.count > LIST_LENGTH_MAX)
        return error_permanent(err, -EINVAL, "%s= is repeated more than %d times", key->name,
                               LIST_LENGTH_MAX);
    if (value_parse(key, text, &next.value, err) < 0)
        return error_in_value(key, text, err);

    Setting replaced = *setting;
    *setting = next;
    next = replaced;
    return 0;
}

int section_assign(Section *section, const char *key_name, const char *text, const char *file, unsigned line,
                   Error *err) {
    Setting *setting = setting_named(section, key_name);
    auto_free char *clean = NULL;

    if (!setting)
        return unknown_key(section, key_name, err);

    const Key *key = setting->key;
    int r = spelling_clean(key, text, &clean, err) < 0 ? error_in_value(key, text, err)
                                                       : assign(setting, clean, file, line, err);
    const char *doubt = r < 0 ? NULL : spelling_doubt(key, clean);
    setting->faulty |= r < 0;
    return doubt ? error_set(err, 1, "%s=: %s", key->name, doubt) : r;
}

int section_check_complete(Section *section, Error *err) {
    FOR_EACH (setting, &section->settings)
        if (setting->key->required && !setting->origin.file && !setting->faulty &&
            section_is_written(section)) {
            setting->faulty = true;
            return section_error(section, NULL, err, "[%s%s%s] needs %s=", section->kind->section,
                                 section->name[0] ? " " : "", section->name, setting->key->name);
        }
    return 0;
}

void setting_reject(Setting *setting) {
    setting->faulty = true;
    setting_clear(setting);
}

void section_reject(Section *section) {
    FOR_EACH (setting, &section->settings)
        setting_reject(setting);
    free(TAKE(section->origin.file));
}

void section_finish(Section *section) {
    FOR_EACH (setting, &section->settings)
        if (setting->key->required && !setting->origin.file && section_is_written(section))
            section_reject(section);
    FOR_EACH (setting, &section->settings)
        if (!setting->origin.file && setting->key->fallback) {
            setting_clear(setting);
            (void) value_parse(setting->key, setting->key->fallback, &setting->value, &(Error){ 0 });
        }
}

static void print_line(const Key *key, const char *text, bool reveal, Buffer *out) {
    const char *authority = key->type == KEY_URL ? strstr(text, "://") : NULL;
    bool has_password = authority && authority[3 + strcspn(authority + 3, "/@")] == '@';

    buffer_printf(out, "%s=%s\n", key->name, !reveal && (key->secret || has_password) ? REDACTED : text);
}

void section_print(const Section *section, bool reveal, Buffer *out) {
    buffer_printf(out, "%s[%s%s%s]\n", out->size > 0 ? "\n" : "", section->kind->section,
                  section->name[0] ? " " : "", section->name);
    FOR_EACH (setting, &section->settings) {
        const Key *key = setting->key;
        FOR_EACH (line, &setting->lines)
            print_line(key, *line, reveal, out);
        if (!setting->origin.file && key->fallback && !key->varies)
            print_line(key, key->fallback, reveal, out);
    }
}

bool section_is_written(const Section *section) {
    return section && section->origin.file;
}

static const Origin *origin_of(const Section *section, const char *key_name) {
    const Setting *setting = section ? setting_named(section, key_name) : NULL;

    return setting && setting->origin.file ? &setting->origin : NULL;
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
