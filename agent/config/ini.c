#include "config/ini.h"

#include "base/buffer.h"
#include "base/strings.h"

static bool is_blank(char c) {
    return c == ' ' || c == '\t';
}

/* The next line without its surrounding blanks. LF, CRLF and a lone CR all end a line. */
static const char *take_line(IniReader *reader, size_t *ret_size) {
    const char *start = reader->text + reader->offset, *limit = reader->text + reader->size, *end = start;

    while (end < limit && *end != '\n' && *end != '\r')
        end++;
    reader->offset = (size_t) (end - reader->text) + 1;
    if (limit - end > 1 && end[0] == '\r' && end[1] == '\n')
        reader->offset++;
    reader->lines_read++;

    /* On any line: files that were saved with one get concatenated. */
    start = str_skip_bom(start);
    while (start < end && is_blank(*start))
        start++;
    while (end > start && is_blank(end[-1]))
        end--;
    *ret_size = (size_t) (end - start);
    return start;
}

/* Skips blank lines and comments, and joins lines that end in a backslash. */
static void take_logical_line(IniReader *reader, Buffer *out) {
    while (reader->offset < reader->size) {
        size_t size = 0;
        const char *line = take_line(reader, &size);
        if (size == 0 && out->size > 0)
            return;
        if (size == 0 || line[0] == '#' || line[0] == ';')
            continue;

        if (out->size == 0)
            reader->line = reader->lines_read;
        buffer_add(out, line, size);
        if (line[size - 1] != '\\')
            return;
        out->data[out->size - 1] = ' ';
    }
}

static int check_bytes(const Buffer *line, Error *err) {
    if (line->size > INI_LINE_MAX)
        return error_permanent(err, -EINVAL, "the line is longer than the limit of %zu KiB",
                               INI_LINE_MAX / KIB);
    if (memchr(line->data, '\0', line->size))
        return error_permanent(err, -EINVAL, "this is UTF-16 or binary data; save the file as UTF-8");

    auto_free char *text = str_dup(line->data);
    for (char *tab = text; (tab = strchr(tab, '\t'));)
        *tab = ' ';

    auto_free char *visible = str_visible(text);
    size_t same = 0;
    while (text[same] && text[same] == visible[same])
        same++;
    if (text[same])
        return error_permanent(
            err, -EINVAL,
            "column %zu holds the invisible or invalid byte \\x%02x; type the line again, and "
            "save the file as UTF-8",
            same + 1, (unsigned char) text[same]);
    return 0;
}

IniKind ini_next(IniReader *reader, Error *err) {
    auto_buffer Buffer line = { 0 };

    reader->name = reader->value = NULL;
    take_logical_line(reader, &line);
    if (line.size == 0)
        return INI_END;
    if (check_bytes(&line, err) < 0)
        return INI_MALFORMED;

    STR_COPY(reader->storage, line.data);
    char *text = str_trim(reader->storage);
    if (text[0] == '[') {
        reader->name = text + 1;
        char *close = strchr(text, ']');
        if (!close || close[1])
            return error_permanent(err, INI_MALFORMED, "a section header is [Name], alone on its line");
        *close = '\0';
        str_trim(text + 1);
        return INI_SECTION;
    }

    /* Without a blank after it, the colon may be that of a stray `label:data`. */
    size_t key_size = strspn(text, LETTERS DIGITS "_-. \t");
    char *equals = text + key_size;
    if (key_size == 0 || (*equals != '=' && (*equals != ':' || !is_blank(equals[1]))))
        return error_permanent(err, INI_MALFORMED, "expected Key=value, [Section] or a # comment%s",
                               text[key_size] == ':' ? "; write = in place of the colon" : "");
    *equals = '\0';
    reader->name = str_trim(text);
    reader->value = str_trim(equals + 1);
    return INI_SETTING;
}
