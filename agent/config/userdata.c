/* User data comes in layers. Each is recognised by its content, peeled off, and what is inside is queued. */
#define ZLIB_CONST
#include "config/userdata.h"

#include <zlib.h>

#include "base/encoding.h"
#include "base/memory.h"
#include "config/config.h"
#include "config/ini.h"
#include "config/mime.h"

#define MARKER "#muster"
#define OUR_TYPE "text/x-muster"
#define UNPACKED_MAX (8 * MIB) /* over all layers, so that a small input cannot take much memory or time */

enum {
    DEPTH_MAX = 8,
    WORD_SIZE_MAX = 64
};

typedef struct Layer {
    Buffer bytes;
    unsigned depth;
    bool is_part;       /* of a multipart document, so it begins with headers */
    bool ours;          /* inside a part of our type, where the marker is optional */
    bool may_be_binary; /* inside a part whose type says so */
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
    return (Layer){ .depth = outer->depth + 1, .ours = outer->ours, .may_be_binary = outer->may_be_binary };
}

/* Templates and editors put blank lines, indentation and a byte order mark in front. */
static Span skip_lead_in(const Buffer *bytes) {
    const char *text = buffer_text(bytes), *start = str_skip_bom(text);

    start += strspn(start, WHITESPACE);
    return (Span){ start, bytes->size - (size_t) (start - text) };
}

static bool is_gzip(Span bytes) {
    return str_after(bytes.data, "\x1f\x8b\x08") != NULL;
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

/* A script or a cloud-config may hold any bytes after its first. */
static bool is_text(Span text) {
    return (text.data[0] == '#' && text.data[1]) || str_is_utf8(text.data, text.size);
}

/* As base64 renders the marker, a gzip stream and a MIME document. */
static bool starts_as_our_base64(Span text) {
    return str_after(text.data, "I211c3Rl") || str_after(text.data, "H4sI") ||
           str_after(text.data, "Q29udGVudC1") || str_after(text.data, "TUlNRS1W");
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
    return !type || str_after(type, "multipart/") ||
           STR_IN(type, OUR_TYPE, "text/plain", "text/x-not-multipart", "application/gzip",
                  "application/x-gzip", "application/octet-stream");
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
    body.may_be_binary = entity.type && str_after(entity.type, "application/");
    r = mime_decode(&entity, &body.bytes, err);
    return r < 0 ? r : queue(search, &body, err);
}

static const KeyTable *find_section_kind(const char *header) {
    auto_free char *word = str_ndup(header, strcspn(header, " \t"));
    const KeyTable *kind = section_kind_find(word);

    return kind && str_eq(kind->section, word) ? kind : NULL;
}

static bool has_key(const KeyTable *kind, const char *name) {
    FOR_EACH_TABLE (table)
        for (const Key *key = table->keys; key->name; key++)
            if (str_eq(key->name, name) && str_eq(key_section(table, key), kind->section))
                return true;
    return false;
}

static bool is_valid_configuration(Span text) {
    auto_sources Sources sources = { 0 };
    auto_config Config *config = NULL;
    Error ignored;

    return sources_add(&sources, "", text.data, text.size, &ignored) >= 0 &&
           config_parse(&sources, &config, &ignored) >= 0 && !config_is_empty(config);
}

/* As "# Muster", or below a licence. A template that cloud-init was to fill in has not been. */
static bool has_loose_marker(Span text) {
    for (const char *p = text.data; (*p == '#' || *p == ';') && !str_after(p, "## template:");) {
        size_t size = strcspn(p, "\r\n");
        auto_free char *comment = str_lower(str_trim(str_ndup(p + 1, size - 1)));
        if (str_eq(comment, &MARKER[1]))
            return true;
        p += size + strspn(p + size, WHITESPACE);
    }
    return false;
}

static bool opens_with_our_section(Span text) {
    IniReader reader = { .text = text.data, .size = text.size };

    if (ini_next(&reader, &(Error){ 0 }) != INI_SECTION)
        return false;

    auto_free char *word = str_ndup(reader.name, strcspn(reader.name, " \t"));
    return section_kind_find(word) != NULL;
}

/* It opens with one of our sections and sets one of our keys, whatever mistakes it has besides. Other
 * tools have a [cluster] with a name too, so here the case counts. */
static bool looks_like_configuration(Span text) {
    IniReader reader = { .text = text.data, .size = text.size };
    Error ignored;

    if (ini_next(&reader, &ignored) != INI_SECTION || !find_section_kind(reader.name))
        return false;

    const KeyTable *kind = find_section_kind(reader.name);
    for (IniKind found; (found = ini_next(&reader, &ignored)) != INI_END;) {
        if (found == INI_SECTION)
            kind = find_section_kind(reader.name);
        if (found == INI_SETTING && kind && has_key(kind, reader.name))
            return true;
    }
    return false;
}

static int keep(Search *search, const Layer *layer, Error *err) {
    if (is_on_one_line(skip_lead_in(&layer->bytes)))
        return error_permanent(err, -EINVAL, "its line breaks have been lost; in YAML, use | for the block");
    if (search->found)
        return error_permanent(err, -EINVAL, "it has more than one part for muster; merge them");
    search->found = true;
    buffer_add(&search->text, layer->bytes.data, layer->bytes.size);
    return 0;
}

static int peel(Search *search, const Layer *layer, Error *err) {
    Span bytes = { buffer_text(&layer->bytes), layer->bytes.size }, text = skip_lead_in(&layer->bytes);
    auto_layer Layer inner = layer_inside(layer);

    if (layer->is_part || mime_detect(text))
        return peel_mime(search, layer, layer->is_part ? bytes : text, err);
    if (is_gzip(bytes)) {
        int r = gunzip(bytes, UNPACKED_MAX - search->unpacked, &inner.bytes, err);
        return r < 0 ? r : queue(search, &inner, err);
    }
    if (has_marker(text))
        return keep(search, layer, err);
    if (base64_decode(text.data, text.size, &inner.bytes) && inner.bytes.size > 0) {
        inner.may_be_binary |= text.size <= WORD_SIZE_MAX; /* any word can pass for base64 */
        return queue(search, &inner, err);
    }
    if (starts_as_our_base64(text))
        return error_permanent(err, -EBADMSG, "the base64 is damaged or cut short");
    if (!is_text(text) && (layer->ours || !layer->may_be_binary))
        return error_permanent(
            err, -EBADMSG,
            "it is not UTF-8 text, gzip, base64 or MIME; muster reads nothing else, such as UTF-16 or xz");
    if (layer->ours)
        return keep(search, layer, err);
    if (is_escaped(text))
        return error_permanent(err, -EINVAL, "its line breaks are escaped; give the text itself");
    if (has_loose_marker(text) && opens_with_our_section(text))
        return keep(search, layer, err);
    if (looks_like_configuration(text) || is_valid_configuration(text))
        return error_permanent(err, -EINVAL,
                               "it is a muster configuration, but its first line is not " MARKER);
    return 0;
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
