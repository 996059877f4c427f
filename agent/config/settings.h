/* One section's settings, merged over all sources. Private to config/. */
#pragma once

#include "base/buffer.h"
#include "config/value.h"

typedef struct Section Section;

typedef struct Origin {
    char *file; /* NULL: never written */
    unsigned line;
} Origin;

typedef struct Setting {
    const KeyTable *table;
    const Key *key;
    Origin origin;
    StrList lines; /* as written */
    Value value;
} Setting;

struct Section {
    const KeyTable *kind;
    char *name;
    Origin origin;
    struct {
        Setting *items; /* one for each key that the section takes */
        size_t count;
    } settings;
};

Section *section_new(const KeyTable *kind, const char *name);
void section_free(Section *section);

/* Applies one line. A later file replaces a key; the same file may repeat only a list. */
int section_assign(Section *section, const char *key, const char *text, const char *file, unsigned line,
                   Error *err);

/* Adds the defaults, unless a required key is missing. */
int section_finish(Section *section, Error *err);

void section_print(const Section *section, bool reveal, Buffer *out);
