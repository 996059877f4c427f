#include "config/config.h"

#include "base/memory.h"
#include "config/ini.h"
#include "config/settings.h"

enum {
    SECTION_COUNT_MAX = 64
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
    const char *name = reader->name + word_size + strspn(reader->name + word_size, " \t");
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

static int read_source(Config *config, const Source *source, bool salvage, Error *err) {
    IniReader reader = { .text = buffer_text(&source->text), .size = source->text.size };
    Section *section = NULL;

    for (IniKind found; (found = ini_next(&reader, err)) != INI_END;) {
        int r = -EINVAL;

        /* The keys under a faulty header must not land in the section before it. */
        if (reader.name && !reader.value)
            section = NULL;

        if (found == INI_SECTION && reader.name)
            r = open_section(config, source->name, &reader, &section, err);
        else if (found == INI_SETTING && section)
            r = section_assign(section, reader.name, reader.value, source->name, reader.line, err);
        else if (found == INI_SETTING)
            error_write(err, true,
                        "%.64s= stands before any section; put a header such as [Cluster] above it",
                        reader.name);
        if (r < 0 && !salvage)
            return error_wrap(err, r, "%s:%u", source->name, reader.line);
    }
    return 0;
}

static void store_values(Config *config, const Section *section) {
    void *own = section->kind->place ? section->kind->place(config, section->name) : NULL;

    FOR_EACH (setting, &section->settings) {
        void *target = config->values.items[key_table_index(setting->table)] ?: own;
        if (target && !setting->key->section)
            *(const Section **) target = section;
        value_store(setting->key, &setting->value, target);
    }
}

static int parse(const Sources *sources, bool salvage, Config **ret, Error *err) {
    auto_config Config *config = NEW(Config);

    FOR_EACH_TABLE (table) {
        *APPEND(&config->values) = table->place ? NULL : xcalloc(1, table->size);
        if (table->naming == NAME_NEVER && table == section_kind_find(table->section))
            *APPEND(&config->sections) = section_new(table, "");
    }

    FOR_EACH (source, sources) {
        int r = read_source(config, source, salvage, err);
        if (r < 0)
            return r;
    }
    FOR_EACH (section, &config->sections) {
        int r = section_finish(*section, err);
        if (r >= 0)
            store_values(config, *section);
        else if (!salvage)
            return r;
    }
    *ret = TAKE(config);
    return 0;
}

int config_parse(const Sources *sources, Config **ret, Error *err) {
    return parse(sources, false, ret, err);
}

Config *config_salvage(const Sources *sources) {
    Config *config = NULL;
    Error ignored;

    (void) parse(sources, true, &config, &ignored);
    return config;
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
