/* User data comes in layers. Each is recognised by its content, peeled off, and what is inside is queued. */
#define ZLIB_CONST
#include "config/userdata.h"

#include <zlib.h>

#include "base/encoding.h"
#include "base/memory.h"
#include "config/ini.h"
#include "config/keys.h"
#include "config/mime.h"

#define MARKER "#muster"
#define OUR_TYPE "text/x-muster"
#define UNPACKED_MAX (8 * MIB) /* over all layers, so that a small input cannot take much memory or time */

enum {
    DEPTH_MAX = 8
};

typedef struct Layer {
    Buffer bytes;
    unsigned depth;
    bool is_part;         /* of a multipart document, so it begins with headers */
    bool ours;            /* inside a part of our type, where the marker is optional */
    bool damaged;         /* what could be saved of something that may have been meant as base64 */
    const char *obstacle; /* why our text, if it is in here, cannot be taken as it is; or NULL */
} Layer;

typedef struct Search {
    struct {
        Layer *items;
        size_t count;
    } layers;
    size_t unpacked;
    bool found;
    Buffer text;
} Search;

static void search_clear(Search *search) {
    FOR_EACH (layer, &search->layers)
        buffer_clear(&layer->bytes);
    free(search->layers.items);
    buffer_clear(&search->text);
}

static int error_too_large(Error *err) {
    return error_permanent(err, -EFBIG, "it unpacks to more than the limit of %zu MiB", UNPACKED_MAX / MIB);
}

/* Takes the layer's bytes over. */
static int queue(Search *search, Layer *layer, Error *err) {
    search->unpacked += layer->bytes.size;
    if (search->unpacked > UNPACKED_MAX)
        return error_too_large(err);
    if (layer->depth > DEPTH_MAX)
        return error_permanent(err, -ELOOP, "it is wrapped more than the limit of %d times", DEPTH_MAX);

    *APPEND(&search->layers) = *layer;
    layer->bytes = (Buffer){ 0 };
    return 0;
}

static void layer_clear(Layer *layer) {
    buffer_clear(&layer->bytes);
}
#define auto_layer CLEANUP(layer_clear)

static Layer layer_inside(const Layer *outer) {
    return (Layer){
        .depth = outer->depth + 1, .ours = outer->ours, .damaged = outer->damaged, .obstacle = outer->obstacle
    };
}

static Span span_of(const Buffer *bytes) {
    return (Span){ buffer_text(bytes), bytes->size };
}

static bool starts_with(Span span, const char *prefix, size_t size) {
    return span.size >= size && memcmp(span.data, prefix, size) == 0;
}
#define STARTS_WITH(span, literal) starts_with(span, literal, sizeof(literal) - 1)

/* Templates and editors put blank lines, indentation and a byte order mark in front. */
static Span skip_lead_in(const Buffer *bytes) {
    const char *text = buffer_text(bytes), *start = str_after(text, BYTE_ORDER_MARK) ?: text;

    start += strspn(start, WHITESPACE);
    return (Span){ start, bytes->size - (size_t) (start - text) };
}

static bool is_gzip(Span bytes) {
    return STARTS_WITH(bytes, "\x1f\x8b\x08");
}

static bool has_marker(Span text) {
    const char *rest = str_after(text.data, MARKER);

    return rest && (!rest[0] || strchr(WHITESPACE, rest[0]));
}

/* As a JSON string or a URL's parameter that was not decoded. */
static bool is_escaped(Span text) {
    const char *start = text.data + strspn(text.data, "\"'");

    return str_after(start, MARKER "\\") || str_after(start, "%23muster%");
}

/* A folded YAML string does this, and would turn every setting into one comment. */
static bool is_on_one_line(Span text) {
    size_t size = strcspn(text.data, "\r\n");

    return has_marker(text) && memchr(text.data, '[', size) && memchr(text.data, '=', size);
}

static bool is_wide_text(Span bytes) {
    return STARTS_WITH(bytes, "\xff\xfe") || STARTS_WITH(bytes, "\xfe\xff") || STARTS_WITH(bytes, "#\0") ||
           STARTS_WITH(bytes, "\0#");
}

static int queue_narrowed(Search *search, Span wide, Layer *inner, Error *err) {
    for (size_t i = 0; i < wide.size; i++)
        if (wide.data[i] && (unsigned char) wide.data[i] < 0x80)
            buffer_add(&inner->bytes, &wide.data[i], 1);
    inner->obstacle = "it is UTF-16; save it as UTF-8";
    return queue(search, inner, err);
}

/* No tool that shares user data reads these, so they are not somebody else's. */
static const char *foreign_compression(Span bytes) {
    return STARTS_WITH(bytes, "\3757zXZ")           ? "xz"
           : STARTS_WITH(bytes, "\x28\xb5\x2f\xfd") ? "zstd"
           : STARTS_WITH(bytes, "BZh") && bytes.size > 10 && memcmp(bytes.data + 4, "1AY&SY", 6) == 0
               ? "bzip2"
               : NULL;
}

static int gunzip(Span packed, size_t limit, Buffer *out, Error *err) {
    z_stream stream = { .next_in = (const Bytef *) packed.data, .avail_in = (uInt) packed.size };
    int status = inflateInit2(&stream, 16 + MAX_WBITS);

    while (status == Z_OK && out->size <= limit) {
        Bytef chunk[16 * KIB];
        stream.next_out = chunk;
        stream.avail_out = sizeof(chunk);
        status = inflate(&stream, Z_NO_FLUSH);
        buffer_add(out, chunk, sizeof(chunk) - stream.avail_out);

        /* Streams may follow one another, and a line break may follow the last. */
        if (status == Z_STREAM_END && strspn((const char *) stream.next_in, WHITESPACE) < stream.avail_in)
            status = inflateReset(&stream);
    }
    (void) inflateEnd(&stream);

    if (out->size > limit)
        return error_too_large(err);
    if (status != Z_STREAM_END)
        return error_permanent(err, -EBADMSG, "the gzip stream is %s",
                               status == Z_BUF_ERROR ? "cut short" : "damaged");
    return 0;
}

/* Types that say nothing about whose the content is. */
static bool may_hold_ours(const char *type) {
    static const char *const types[] = {
        OUR_TYPE,           "text/plain",         "text/x-not-multipart",
        "application/gzip", "application/x-gzip", "application/octet-stream"
    };

    for (size_t i = 0; type && i < ELEMENTS(types); i++)
        if (str_eq(type, types[i]))
            return true;
    return !type || str_after(type, "multipart/");
}

static int queue_parts(Search *search, const Layer *layer, const MimeEntity *entity, Error *err) {
    Spans parts = { 0 };

    int r = mime_split(entity, &parts, err);
    for (size_t i = 0; r >= 0 && i < parts.count; i++) {
        auto_layer Layer part = layer_inside(layer);
        part.is_part = true;
        buffer_add(&part.bytes, parts.items[i].data, parts.items[i].size);
        r = queue(search, &part, err);
    }
    free(parts.items);
    return r;
}

static int peel_mime(Search *search, const Layer *layer, Span text, Error *err) {
    CLEANUP(mime_entity_clear) MimeEntity entity = { 0 };
    auto_layer Layer body = layer_inside(layer);

    int r = mime_parse(text, &entity, err);
    if (!may_hold_ours(entity.type)) {
        bool mistyped =
            r >= 0 && mime_decode(&entity, &body.bytes, err) >= 0 && has_marker(skip_lead_in(&body.bytes));
        return mistyped ? error_permanent(err, -EINVAL,
                                          "the part that starts with " MARKER
                                          " has another tool's Content-Type; make it " OUR_TYPE)
                        : 0;
    }
    if (r < 0)
        return r;
    if (entity.type && str_after(entity.type, "multipart/"))
        return queue_parts(search, layer, &entity, err);

    body.ours |= str_eq(entity.type, OUR_TYPE);
    r = mime_decode(&entity, &body.bytes, err);
    return r < 0 ? r : queue(search, &body, err);
}

static const KeyTable *find_section_kind(const char *header) {
    auto_free char *word = str_ndup(header, strcspn(header, " \t"));

    return section_kind_find(word);
}

/* It opens with one of our sections and sets one of our keys, whatever mistakes it has besides. */
static bool looks_like_configuration(Span text) {
    IniReader reader = { .text = text.data, .size = text.size };
    Error ignored;

    if (ini_next(&reader, &ignored) != INI_SECTION || !find_section_kind(reader.name))
        return false;

    const KeyTable *kind = find_section_kind(reader.name);
    for (IniKind found; (found = ini_next(&reader, &ignored)) != INI_END;) {
        if (found == INI_SECTION)
            kind = find_section_kind(reader.name);
        if (found == INI_SETTING && kind &&
            str_eq(section_with_key(reader.name, kind->section), kind->section))
            return true;
    }
    return false;
}

static int keep(Search *search, const Layer *layer, Error *err) {
    if (layer->obstacle)
        return error_permanent(err, -EINVAL, "%s", layer->obstacle);
    if (is_on_one_line(skip_lead_in(&layer->bytes)))
        return error_permanent(err, -EINVAL, "its line breaks have been lost; in YAML, use | for the block");
    if (search->found)
        return error_permanent(err, -EINVAL, "it has more than one part for muster; merge them");
    search->found = true;
    buffer_add(&search->text, layer->bytes.data, layer->bytes.size);
    return 0;
}

static int peel(Search *search, const Layer *layer, Error *err) {
    Span bytes = span_of(&layer->bytes), text = skip_lead_in(&layer->bytes);
    auto_layer Layer inner = layer_inside(layer);

    if (layer->damaged && (is_gzip(bytes) || has_marker(text) || mime_detect(text)))
        return error_permanent(err, -EBADMSG, "the base64 is damaged or cut short");
    if (layer->is_part || mime_detect(text))
        return peel_mime(search, layer, layer->is_part ? bytes : text, err);
    if (is_gzip(bytes)) {
        int r = gunzip(bytes, UNPACKED_MAX - search->unpacked, &inner.bytes, err);
        return r < 0 ? r : queue(search, &inner, err);
    }
    if (has_marker(text))
        return keep(search, layer, err);
    if (is_wide_text(bytes))
        return queue_narrowed(search, bytes, &inner, err);
    if (foreign_compression(bytes))
        return error_permanent(err, -EBADMSG, "it is packed with %s; use gzip", foreign_compression(bytes));

    /* Any word looks like the start of base64. Only what it decodes to tells whether it was. */
    bool whole = base64_decode(text.data, text.size, &inner.bytes);
    if (layer->ours && (!whole || inner.bytes.size == 0) && !is_gzip(span_of(&inner.bytes)))
        return keep(search, layer, err);
    if (is_escaped(text))
        return error_permanent(err, -EINVAL, "its line breaks are escaped; give the text itself");
    if (looks_like_configuration(text))
        return error_permanent(err, -EINVAL, "%s",
                               layer->obstacle
                                   ?: "it is a muster configuration, but its first line is not " MARKER);
    inner.damaged |= !whole;
    return inner.bytes.size > 0 ? queue(search, &inner, err) : 0;
}

int userdata_extract(const char *data, size_t size, Buffer *out, Error *err) {
    CLEANUP(search_clear) Search search = { 0 };
    auto_layer Layer outermost = { 0 };

    if (size > USERDATA_SIZE_MAX)
        return error_permanent(err, -EFBIG, "user data: it is larger than the limit of %zu MiB",
                               USERDATA_SIZE_MAX / MIB);

    buffer_add(&outermost.bytes, data, size);
    int r = queue(&search, &outermost, err);
    for (size_t i = 0; r >= 0 && i < search.layers.count; i++) {
        const Layer layer = search.layers.items[i]; /* a copy, since queueing moves the items */
        r = peel(&search, &layer, err);
    }
    if (r < 0)
        return error_wrap(err, r, "user data");

    if (search.found)
        buffer_add(out, search.text.data, search.text.size);
    return search.found;
}
