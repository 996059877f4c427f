/* XML replies as a tree of element names and their text. Attributes and namespaces are dropped. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

typedef struct Xml {
    char *name;
    Buffer text;
    struct Xml *parent, *first_child, *last_child, *next;
} Xml;

/* Gives the root element. Refuses a DOCTYPE, more than 32 levels and more than 200,000 elements; the caller
 * limits the size. */
int xml_parse(const char *text, size_t size, Xml **ret, Error *err);
void xml_free(Xml *element);
DEFINE_CLEANUP(Xml *, xml_free)
#define auto_xml CLEANUP(xml_freep)

/* These lend, take NULL and give NULL for what is missing, so that they chain. A path, such as
 * "Errors/Error/Code", starts below `element` and takes the first match at each level. */
const Xml *xml_find(const Xml *element, const char *path);
const char *xml_text(const Xml *element, const char *path);

/* The next sibling with the same name. */
const Xml *xml_next(const Xml *element);
