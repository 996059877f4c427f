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
    StrList lines; /* in their clean spelling */
    Value value;
    bool faulty; /* a mistake has been found in it, or in a line that was meant for it */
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

/* Applies one line. A later file replaces a key; the same file may repeat only a list.
 * 1, with a warning in `err`, if the value may not mean what its writer thought. */
int section_assign(Section *section, const char *key, const char *text, const char *file, unsigned line,
                   Error *err);

/* Fails once for each required key that is missing. */
int section_check_complete(Section *section, Error *err);

/* As if it had not been written. */
void setting_reject(Setting *setting);
void section_reject(Section *section);

/* Rejects a section that lacks a required key, and adds the defaults. */
void section_finish(Section *section);

void section_print(const Section *section, bool reveal, Buffer *out);
