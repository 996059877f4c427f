#include "io/xml.h"

#include <expat.h>
#include <limits.h>

#include "base/memory.h"
#include "base/strings.h"

enum {
    DEPTH_MAX = 32,
    ELEMENT_COUNT_MAX = 200000 /* each takes about 100 bytes, however short its text */
};

typedef struct Builder {
    XML_Parser parser;
    Xml *root, *current;
    unsigned depth, element_count;
    const char *refusal; /* expat may still call a handler or two after being stopped */
} Builder;

static void refuse(Builder *builder, const char *why) {
    builder->refusal = why;
    (void) XML_StopParser(builder->parser, XML_FALSE);
}

static void on_start(void *context, const char *name, UNUSED const char **attributes) {
    Builder *builder = context;

    if (builder->refusal)
        return;
    if (++builder->depth > DEPTH_MAX) {
        refuse(builder, "nested too deeply");
        return;
    }
    if (++builder->element_count > ELEMENT_COUNT_MAX) {
        refuse(builder, "it has too many elements");
        return;
    }

    const char *colon = strrchr(name, ':');
    Xml *element = NEW(Xml), *parent = builder->current;
    *element = (Xml){ .name = str_dup(colon ? colon + 1 : name), .parent = parent };
    if (parent) {
        *(parent->last_child ? &parent->last_child->next : &parent->first_child) = element;
        parent->last_child = element;
    } else
        builder->root = element;
    builder->current = element;
}

static void on_end(void *context, UNUSED const char *name) {
    Builder *builder = context;

    if (builder->refusal)
        return;
    builder->depth--;
    builder->current = builder->current->parent;
}

static void on_text(void *context, const char *text, int size) {
    Builder *builder = context;

    if (builder->current)
        buffer_add(&builder->current->text, text, (size_t) size);
}

static void on_doctype(void *context, UNUSED const char *name, UNUSED const char *system_id,
                       UNUSED const char *public_id, UNUSED int has_subset) {
    refuse(context, "it has a DOCTYPE");
}

int xml_parse(const char *text, size_t size, Xml **ret, Error *err) {
    Builder builder = { .parser = must(XML_ParserCreate(NULL)) };
    int r = 0;

    XML_SetUserData(builder.parser, &builder);
    XML_SetElementHandler(builder.parser, on_start, on_end);
    XML_SetCharacterDataHandler(builder.parser, on_text);
    XML_SetStartDoctypeDeclHandler(builder.parser, on_doctype);

    if (XML_Parse(builder.parser, text, (int) MIN(size, INT_MAX), XML_TRUE) == XML_STATUS_OK)
        *ret = TAKE(builder.root);
    else
        r = error_set(err, -EBADMSG, "invalid XML: %s",
                      builder.refusal ?: XML_ErrorString(XML_GetErrorCode(builder.parser)));
    XML_ParserFree(builder.parser);
    xml_free(builder.root);
    return r;
}

void xml_free(Xml *element) {
    while (element) {
        if (element->first_child) {
            element = TAKE(element->first_child);
            continue;
        }

        Xml *following = element->next ?: element->parent;
        free(element->name);
        buffer_clear(&element->text);
        free(element);
        element = following;
    }
}

static const Xml *first_named(const Xml *element, const char *name) {
    while (element && !str_eq(element->name, name))
        element = element->next;
    return element;
}

const Xml *xml_find(const Xml *element, const char *path) {
    auto_strlist StrList names = { 0 };

    strlist_split(&names, path, "/");
    FOR_EACH (name, &names)
        element = element ? first_named(element->first_child, *name) : NULL;
    return element;
}

const char *xml_text(const Xml *element, const char *path) {
    const Xml *found = xml_find(element, path);

    return found ? buffer_text(&found->text) : NULL;
}

const Xml *xml_next(const Xml *element) {
    return element ? first_named(element->next, element->name) : NULL;
}
