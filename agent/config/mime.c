#include "config/mime.h"

#include <ctype.h>
#include <strings.h>

#include "base/encoding.h"
#include "base/memory.h"
#include "base/strings.h"

enum {
    PART_COUNT_MAX = 256
};

void mime_entity_clear(MimeEntity *entity) {
    free(entity->type);
    free(entity->encoding);
    free(entity->boundary);
    *entity = (MimeEntity){ 0 };
}

/* With its end: LF, CRLF, a lone CR, or the CRCRLF that converting twice makes. */
static size_t first_line_size(Span text) {
    size_t size = 0;

    while (size < text.size && text.data[size] != '\n' && text.data[size] != '\r')
        size++;
    for (size_t returns = 0; returns <= 2 && size + returns < text.size; returns++)
        if (memcmp(text.data + size, &"\r\r\n"[2 - returns], returns + 1) == 0)
            return size + returns + 1;
    return MIN(size + 1, text.size);
}

/* Cuts the first line off `rest`, and returns it without the white space at its end. */
static Span take_line(Span *rest) {
    Span line = { rest->data, first_line_size(*rest) };

    *rest = (Span){ rest->data + line.size, rest->size - line.size };
    while (line.size > 0 && memchr(WHITESPACE, line.data[line.size - 1], sizeof(WHITESPACE) - 1))
        line.size--;
    return line;
}

/* Takes one header, with its folded lines joined. NULL, taking nothing, when something else comes next. */
static char *take_header(Span *rest) {
    Span after = *rest, line = take_line(&after);
    auto_buffer Buffer header = { 0 };

    buffer_add(&header, line.data, line.size);
    const char *text = header.data;
    bool mailbox_line = str_after(text, "From "); /* cloud-init's own tools write one */
    if (!isalpha((unsigned char) text[0]) ||
        (text[strspn(text, LETTERS DIGITS "-_")] != ':' && !mailbox_line))
        return NULL;

    for (*rest = after; after.size > 0 && (after.data[0] == ' ' || after.data[0] == '\t'); *rest = after) {
        line = take_line(&after);
        if (line.size == 0)
            break;
        buffer_add(&header, line.data, line.size);
    }
    return buffer_take(&header);
}

static const char *after_ignoring_case(const char *text, const char *prefix) {
    size_t size = strlen(prefix);

    return strncasecmp(text, prefix, size) == 0 ? text + size + strspn(text + size, " \t") : NULL;
}

static void set_first_word(char **slot, const char *value) {
    free(*slot);
    *slot = str_lower(str_ndup(value, strcspn(value, "; \t")));
}

static char *boundary_of(const char *content_type) {
    for (const char *p = content_type; (p = strchr(p, ';'));) {
        p += 1 + strspn(p + 1, " \t");

        const char *value = after_ignoring_case(p, "boundary");
        value = value ? after_ignoring_case(value, "=") : NULL;
        if (value && value[0] == '"')
            return str_ndup(value + 1, strcspn(value + 1, "\""));
        if (value)
            return str_ndup(value, strcspn(value, "; \t"));
    }
    return NULL;
}

bool mime_detect(Span text) {
    for (;;) {
        auto_free char *header = take_header(&text);
        if (!header)
            return false;
        if (after_ignoring_case(header, "Content-Type:") || after_ignoring_case(header, "MIME-Version:"))
            return true;
    }
}

int mime_parse(Span text, MimeEntity *entity, Error *err) {
    for (;;) {
        auto_free char *header = take_header(&text);
        if (!header)
            break;

        const char *type = after_ignoring_case(header, "Content-Type:");
        const char *encoding = after_ignoring_case(header, "Content-Transfer-Encoding:");
        if (type) {
            set_first_word(&entity->type, type);
            free(entity->boundary);
            entity->boundary = boundary_of(type);
        }
        if (encoding)
            set_first_word(&entity->encoding, encoding);
    }
    if (take_line(&text).size > 0)
        return error_permanent(err, -EBADMSG, "malformed MIME: a blank line must follow the headers");
    entity->body = text;
    return 0;
}

/* The line break before a boundary belongs to the boundary. */
static Span part_between(const char *start, const char *boundary_line) {
    const char *end = boundary_line;

    end -= end > start && end[-1] == '\n';
    end -= end > start && end[-1] == '\r';
    return (Span){ start, (size_t) (end - start) };
}

static bool span_is(Span span, const char *text) {
    return span.size == strlen(text) && memcmp(span.data, text, span.size) == 0;
}

int mime_split(const MimeEntity *entity, Spans *parts, Error *err) {
    if (str_empty(entity->boundary))
        return error_permanent(err, -EBADMSG, "malformed MIME: the multipart Content-Type has no boundary=");

    auto_free char *opening = str_printf("--%s", entity->boundary);
    auto_free char *closing = str_printf("--%s--", entity->boundary);
    const char *start = NULL;
    bool in_text = false;

    for (Span rest = entity->body; rest.size > 0;) {
        Span line = take_line(&rest);
        bool closes = span_is(line, closing);
        if (!closes && !span_is(line, opening)) {
            in_text |= line.size > 0;
            continue;
        }
        if (parts->count >= PART_COUNT_MAX)
            return error_permanent(err, -E2BIG, "MIME with more than the limit of %d parts", PART_COUNT_MAX);
        if (start)
            *APPEND(parts) = part_between(start, line.data);
        if (closes && start)
            return 0;
        start = rest.data;
        in_text = false;
    }

    /* Widely copied examples end with a plain boundary. The last part is whole all the same. */
    if (parts->count > 0 && !in_text)
        return 0;

    /* cloud-init needs no closing line. Half a line, though, may be half a store's name. */
    const char *end = entity->body.data + entity->body.size;
    if (start && in_text && (end[-1] == '\n' || end[-1] == '\r')) {
        *APPEND(parts) = part_between(start, end);
        return 0;
    }
    return error_permanent(err, -EBADMSG, "malformed MIME: %s %.80s",
                           start ? "it is cut short; if it is whole, end it with the line"
                                 : "no part starts with the line",
                           start ? closing : opening);
}

static void decode_quoted_printable(Span rest, Buffer *out) {
    while (rest.size > 0) {
        Span line = take_line(&rest);
        bool goes_on = line.size > 0 && line.data[line.size - 1] == '=';
        const char *end = line.data + line.size - goes_on;

        for (const char *p = line.data; p < end; p++) {
            char byte = *p;
            if (byte == '=' && end - p > 2 && isxdigit((unsigned char) p[1]) &&
                isxdigit((unsigned char) p[2])) {
                byte = (char) strtoul((const char[]){ p[1], p[2], '\0' }, NULL, 16);
                p += 2;
            }
            buffer_add(out, &byte, 1);
        }
        if (!goes_on)
            buffer_add_text(out, "\n");
    }
}

int mime_decode(const MimeEntity *entity, Buffer *out, Error *err) {
    const char *encoding = entity->encoding ?: "7bit";

    if (str_eq(encoding, "base64")) {
        if (!base64_decode(entity->body.data, entity->body.size, out))
            return error_permanent(err, -EBADMSG, "malformed MIME: a part's base64 is damaged or cut short");
    } else if (str_eq(encoding, "quoted-printable"))
        decode_quoted_printable(entity->body, out);
    else if (STR_IN(encoding, "7bit", "8bit", "binary"))
        buffer_add(out, entity->body.data, entity->body.size);
    else
        return error_permanent(
            err, -EBADMSG,
            "MIME: unknown Content-Transfer-Encoding %.40s; use 8bit, base64 or quoted-printable", encoding);
    return 0;
}
