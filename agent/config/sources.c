#include "config/sources.h"

#include "base/files.h"
#include "base/memory.h"

void sources_drop_last(Sources *sources) {
    Source *last = &sources->items[--sources->count];

    free(last->name);
    buffer_clear(&last->text);
}

void sources_clear(Sources *sources) {
    while (sources->count > 0)
        sources_drop_last(sources);
    free(sources->items);
    *sources = (Sources){ 0 };
}

int sources_add(Sources *sources, const char *name, const char *text, size_t size, Error *err) {
    if (size > SOURCE_SIZE_MAX)
        return error_permanent(err, -EFBIG, "%s is larger than the limit of %zu KiB", name,
                               SOURCE_SIZE_MAX / KIB);
    if (sources->count >= SOURCE_COUNT_MAX)
        return error_permanent(err, -E2BIG, "%s: a configuration comes from at most %d files", name,
                               SOURCE_COUNT_MAX);

    Source *source = APPEND(sources);
    source->name = str_visible(name);
    buffer_add(&source->text, text, size);
    return 0;
}

static int add_file(Sources *sources, const char *path, Error *err) {
    auto_buffer Buffer text = { 0 };

    int r = file_read(path, SOURCE_SIZE_MAX, &text, err);
    return r < 0 ? r : sources_add(sources, path, buffer_text(&text), text.size, err);
}

int sources_add_local(Sources *sources, Error *err) {
    const char *directory = getenv("CONFIGURATION_DIRECTORY") ?: MUSTER_SYSCONFDIR "/muster";
    const char *credentials = getenv("CREDENTIALS_DIRECTORY");
    auto_free char *drop_ins = path_join(directory, "muster.conf.d");
    auto_strlist StrList names = { 0 };
    auto_strlist StrList paths = { 0 };

    int result = directory_list(drop_ins, &names, err);
    if (result == -ENOENT)
        result = 0;

    strlist_addf(&paths, "%s/muster.conf", directory);
    FOR_EACH (name, &names)
        if (str_ends_with(*name, ".conf") && (*name)[0] != '.')
            strlist_addf(&paths, "%s/%s", drop_ins, *name);
    if (credentials)
        strlist_addf(&paths, "%s/muster.conf", credentials);

    FOR_EACH (path, &paths) {
        Error failure;
        int r = add_file(sources, *path, &failure);
        if (r < 0 && r != -ENOENT && result == 0) {
            *err = failure;
            result = r;
        }
    }
    if (result < 0)
        err->permanent = true;
    return result;
}

/* Each source is "SIZE NAME\n" and then its bytes; JSON could not carry text that is not UTF-8. */
int sources_save(const Sources *sources, const char *path, Error *err) {
    auto_buffer Buffer out = { 0 };

    FOR_EACH (source, sources) {
        buffer_printf(&out, "%zu %s\n", source->text.size, source->name);
        buffer_add(&out, source->text.data, source->text.size);
    }
    return file_write(path, out.data, out.size, 0600, WRITE_VOLATILE, err);
}

int sources_load(Sources *sources, const char *path, Error *err) {
    auto_buffer Buffer saved = { 0 };

    int r = file_read(path, 2 * SOURCE_SIZE_MAX * SOURCE_COUNT_MAX, &saved, err);
    for (size_t offset = 0; r >= 0 && offset < saved.size;) {
        char *name = NULL;
        size_t size = strtoul(saved.data + offset, &name, 10);
        char *newline = strchr(name, '\n');
        if (*name != ' ' || !newline || size > saved.size - (size_t) (newline + 1 - saved.data))
            return error_permanent(err, -EBADMSG, "%s is damaged; run muster up", path);

        *newline = '\0';
        r = sources_add(sources, name + 1, newline + 1, size, err);
        offset = (size_t) (newline + 1 - saved.data) + size;
    }
    return r;
}
