/* As much of MIME as user data needs. Parts point into the text that they were read from. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

typedef struct Span {
    const char *data;
    size_t size;
} Span;

typedef struct Spans {
    Span *items;
    size_t count;
} Spans;

typedef struct MimeEntity {
    char *type, *encoding; /* in lower case; NULL when not given */
    char *boundary;        /* or NULL */
    Span body;
} MimeEntity;

void mime_entity_clear(MimeEntity *entity);

/* True when the text begins with headers, and one of them is MIME's. */
bool mime_detect(Span text);

/* After an error, the headers that came before the fault are still filled in. */
int mime_parse(Span text, MimeEntity *entity, Error *err);

/* Appends the parts of a multipart entity. The caller frees `parts->items`. */
int mime_split(const MimeEntity *entity, Spans *parts, Error *err);

/* Appends the body with its transfer encoding undone. */
int mime_decode(const MimeEntity *entity, Buffer *out, Error *err);
