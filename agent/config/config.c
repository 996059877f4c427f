#include "config/config.h"

#include "base/memory.h"
#include "config/ini.h"
#include "config/settings.h"
#include "config/spelling.h"

enum {
    SECTION_COUNT_MAX = 64,
    FINDING_COUNT_MAX = 100
};

static int find_kind(const char *word, const KeyTable **ret, Error *err) {
    auto_strlist StrList known = { 0 };

    *ret = section_kind_find(word);
    if (*ret)
        return 0;
    FOR_EACH_TABLE (kind)
        strlist_add(&known, kind->section);
    return error_permanent(err, -EINVAL, "unknown section [%.64s]; the nearest valid section is [%s]", word,
                           strlist_nearest(&known, word));
}

static int check_name(const KeyTable *kind, const char *name, Error *err) {
    if (name[0] && kind->naming == NAME_NEVER)
        return error_permanent(err, -EINVAL, "[%s] takes no name", kind->section);
    if (!name[0] && kind->naming == NAME_REQUIRED)
        return error_permanent(err, -EINVAL, "[%s] needs a name, as in [%s data]", kind->section,
                               kind->section);
    if (name[0] && !name_is_valid(name))
        return error_permanent(err, -EINVAL, "a section's name is " NAME_RULE);
    return 0;
}

static int open_section(Config *config, const char *file, const IniReader *reader, Section **ret,
                        Error *err) {
    size_t word_size = strcspn(reader->name, " \t");
    auto_free char *word = str_ndup(reader->name, word_size);
    auto_free char *name = spelling_unquote(str_trim(str_dup(reader->name + word_size)));
    const KeyTable *kind = NULL;
    Section *section = NULL;

    int r = find_kind(word, &kind, err);
    if (r >= 0)
        r = check_name(kind, name, err);
    if (r < 0)
        return r;

    FOR_EACH (existing, &config->sections)
        if ((*existing)->kind == kind && str_eq((*existing)->name, name))
            section = *existing;
    if (!section) {
        if (config->sections.count >= SECTION_COUNT_MAX)
            return error_permanent(err, -EINVAL, "a configuration has at most %d sections",
                                   SECTION_COUNT_MAX);
        section = *APPEND(&config->sections) = section_new(kind, name);
    }
    if (!section_is_written(section))
        section->origin = (Origin){ str_dup(file), reader->line };
    *ret = section;
    return 0;
}

static void note(StrList *findings, const Error *finding) {
    if (findings->count < FINDING_COUNT_MAX && !strlist_has(findings, finding->text))
        strlist_add(findings, finding->text);
}

static void read_source(Config *config, const Source *source) {
    IniReader reader = { .text = buffer_text(&source->text), .size = source->text.size };
    Section *section = NULL;
    bool adrift = false; /* in no section, and that has been reported */
    Error err;

    for (IniKind found; (found = ini_next(&reader, &err)) != INI_END;) {
        int r = -EINVAL;

        /* The keys under a faulty header must not land in the section before it. */
        if (reader.name && !reader.value) {
            section = NULL;
            adrift = false;
        }

        if (found == INI_SECTION && reader.name)
            r = open_section(config, source->name, &reader, &section, &err);
        else if (found == INI_SETTING && section)
            r = section_assign(section, reader.name, reader.value, source->name, reader.line, &err);
        else if (found == INI_SETTING)
            error_write(&err, true,
                        "%.64s= stands before any section; put a header such as [Cluster] above it",
                        reader.name);
        if (r == 0 || adrift)
            continue;
        error_prefix(&err, "%s:%u%s", source->name, reader.line, r > 0 ? ": warning" : "");
        note(r > 0 ? &config->warnings : &config->mistakes, &err);
        adrift = !section;
        config->garbled |= !section || found == INI_MALFORMED;
    }
}

static void store_values(Config *config) {
    free(TAKE(config->volumes.items));
    free(TAKE(config->signals.items));
    config->volumes.count = config->signals.count = 0;

    FOR_EACH (each, &config->sections) {
        Section *section = *each;
        section_finish(section);
        if (section->kind->naming != NAME_NEVER && !section_is_written(section))
            continue;

        void *own = section->kind->place ? section->kind->place(config, section->name) : NULL;
        FOR_EACH (setting, &section->settings) {
            void *target = config->values.items[key_table_index(setting->table)] ?: own;
            if (target && !setting->key->section)
                *(const Section **) target = section;
            value_store(setting->key, &setting->value, target);
        }
    }
}

Config *config_salvage(const Sources *sources) {
    Config *config = NEW(Config);
    Error err;

    FOR_EACH_TABLE (table) {
        *APPEND(&config->values) = table->place ? NULL : xcalloc(1, table->size);
        if (table->naming == NAME_NEVER && table == section_kind_find(table->section))
            *APPEND(&config->sections) = section_new(table, "");
    }

    FOR_EACH (source, sources)
        read_source(config, source);
    FOR_EACH (section, &config->sections)
        while (!config->garbled && section_check_complete(*section, &err) < 0)
            note(&config->mistakes, &err);
    store_values(config);
    return config;
}

int config_parse(const Sources *sources, Config **ret, Error *err) {
    auto_config Config *config = config_salvage(sources);

    if (config->mistakes.count > 0)
        return error_permanent(err, -EINVAL, "%s", config->mistakes.items[0]);
    *ret = TAKE(config);
    return 0;
}

static bool points_at(const Error *mistake, const Origin *origin) {
    auto_free char *place = origin->file ? str_printf("%s:%u: ", origin->file, origin->line) : NULL;

    return place && str_after(mistake->text, place);
}

/* "Disks= needs Raid=" says nothing new once Raid= has been rejected. `setting` is NULL for the header. */
static bool follows_from_another(const Config *config, const Section *section, const Setting *setting,
                                 const Error *mistake) {
    FOR_EACH (other, &config->sections)
        FOR_EACH (earlier, &(*other)->settings) {
            if (!earlier->faulty || (*other != section && (*other)->kind != &cluster_keys))
                continue;
            auto_free char *mention = str_printf(" %s=", earlier->key->name);
            bool is_subject = setting && str_eq(setting->key->name, earlier->key->name);
            if ((!setting && *other == section) || (!is_subject && strstr(mistake->text, mention)))
                return true;
        }
    return config->garbled && !setting;
}

bool config_reject(Config *config, const Error *mistake) {
    FOR_EACH (section, &config->sections) {
        Setting *culprit = NULL;
        FOR_EACH (setting, &(*section)->settings)
            culprit = points_at(mistake, &setting->origin) ? setting : culprit;
        if (!culprit && !points_at(mistake, &(*section)->origin))
            continue;

        if (!follows_from_another(config, *section, culprit, mistake))
            note(&config->mistakes, mistake);
        if (culprit)
            setting_reject(culprit);
        else
            section_reject(*section);
        store_values(config);
        return true;
    }
    return false;
}

void config_free(Config *config) {
    if (!config)
        return;
    FOR_EACH (section, &config->sections)
        section_free(*section);
    free(config->sections.items);
    FOR_EACH (values, &config->values)
        free(*values);
    free(config->values.items);
    free(config->volumes.items);
    free(config->signals.items);
    strlist_clear(&config->mistakes);
    strlist_clear(&config->warnings);
    free(config);
}

bool config_is_empty(const Config *config) {
    return config->volumes.count == 0 && !config->cluster.type && config->signals.count == 0 &&
           config->node.require.count == 0;
}

const void *config_values(const Config *config, const KeyTable *table) {
    return config->values.items[key_table_index(table)];
}

const Section *config_section(const Config *config, const char *kind) {
    FOR_EACH (section, &config->sections)
        if (str_eq((*section)->kind->section, kind) && !(*section)->name[0])
            return *section;
    return NULL;
}

char *config_print(const Config *config, bool reveal) {
    Buffer out = { 0 };

    FOR_EACH_TABLE (kind)
        FOR_EACH (section, &config->sections)
            if ((*section)->kind == kind && section_is_written(*section))
                section_print(*section, reveal, &out);
    return buffer_take(&out);
}
