#include "engine/nomad/conflicts.h"

#include <strings.h>

#include "base/files.h"

enum {
    FILES_MAX = 256,
    DEPTH_MAX = 32,
    TOKENS_MAX = 1000000 /* in all files: 256 MiB of short words would take minutes */
};

static const struct {
    const char *names, *instead;
} reserved[] = {
    { "name", "Id= in [Node]" },
    { "bind_addr addresses advertise", "Address= in [Node]" },
    { "server.enabled client.enabled", "Role= in [Cluster]" },
    { "data_dir server.data_dir client.state_dir", "DataDirectory= in [Nomad]" },
    { "region", "Region= in [Nomad]" },
    { "datacenter", "Datacenter= in [Nomad]" },
    { "ports", "Port= in [Nomad]" },
    { "acl.enabled", "ACL= in [Nomad]" },
    { "client.drain_on_shutdown", "DrainDeadline= in [Nomad]" },
    { "tls.http tls.rpc tls.ca_file tls.cert_file tls.key_file tls.verify_server_hostname "
      "tls.rpc_upgrade_mode",
      "TLS= in [Nomad]" },
    { "tls.verify_https_client", "VerifyHTTPSClient= in [Nomad]" },
    { "leave_on_terminate leave_on_interrupt server.bootstrap_expect server.encrypt server.server_join "
      "server.retry_join server.start_join server.non_voting_server client.servers client.server_join "
      "autopilot.cleanup_dead_servers consul.server_auto_join consul.client_auto_join",
      NULL },
};

typedef struct Scan {
    const char *at;
    char name[256]; /* of the setting at hand, with its blocks' names and dots before it */
    bool in_value;
    size_t *tokens; /* words, marks and comments so far */
    size_t depth;
    struct {
        size_t name_length;
        bool is_list;
    } blocks[DEPTH_MAX + 1];
} Scan;

static const char *after(const char *text, const char *mark) {
    const char *found = strstr(text, mark);

    return found ? found + strlen(mark) : text + strlen(text);
}

/* Quotes within ${...} do not end it. */
static const char *after_string(const char *at) {
    size_t braces = 0;

    for (at++; *at && *at != '\n' && (*at != '"' || braces > 0); at++)
        if (*at == '\\' && at[1])
            at++;
        else if (*at == '{' && (braces > 0 || at[-1] == '$'))
            braces++;
        else if (*at == '}' && braces > 0)
            braces--;
    return at + (*at == '"');
}

static const char *after_heredoc(const char *at) {
    at += strspn(at, "<-");
    size_t length = strcspn(at, WHITESPACE);
    const char *line = after(at, "\n");

    for (; *line; line = after(line, "\n")) {
        const char *word = line + strspn(line, " \t");
        if (strcspn(word, "\r\n") == length && strncmp(word, at, length) == 0)
            return word + length;
    }
    return line;
}

static void end_setting(Scan *scan) {
    scan->name[scan->blocks[scan->depth].name_length] = '\0';
    scan->in_value = scan->blocks[scan->depth].is_list;
}

static void take_mark(Scan *scan, char mark) {
    if (mark == '=' || mark == ':') {
        scan->in_value = true;
        return;
    }
    if (mark == '{' || mark == '[') {
        scan->depth++;
        scan->blocks[scan->depth].name_length = strlen(scan->name);
        scan->blocks[scan->depth].is_list = mark == '[';
    } else if (scan->depth > 0)
        scan->depth--;
    end_setting(scan);
}

/* True when the word is part of a name. */
static bool take_word(Scan *scan) {
    const char *word = scan->at;
    bool quoted = *word == '"';
    size_t used = strlen(scan->name);

    scan->at = quoted                  ? after_string(word)
               : str_after(word, "<<") ? after_heredoc(word)
                                       : word + 1 + strcspn(word + 1, WHITESPACE "=:{}[],\"#/");
    if (scan->in_value) {
        end_setting(scan);
        return false;
    }

    int length = (int) MAX(scan->at - word - (quoted ? 2 : 0), 0);
    str_format(scan->name + used, sizeof(scan->name) - used, "%s%.*s", used ? "." : "", length,
               word + quoted);
    return true;
}

/* False at the end of the text, or beyond a limit. */
static bool next_name(Scan *scan) {
    for (;;) {
        scan->at += strspn(scan->at, WHITESPACE ",");
        if (!*scan->at || scan->depth == DEPTH_MAX || ++*scan->tokens > TOKENS_MAX)
            return false;
        if (*scan->at == '#' || str_after(scan->at, "//"))
            scan->at = after(scan->at, "\n");
        else if (str_after(scan->at, "/*"))
            scan->at = after(scan->at + 2, "*/");
        else if (strchr("=:{}[]", *scan->at))
            take_mark(scan, *scan->at++);
        else if (take_word(scan))
            return true;
    }
}

/* Or within a block that is. */
static bool is_among(const char *name, const char *names) {
    while (*names) {
        size_t length = strcspn(names, " ");
        if (strncasecmp(name, names, length) == 0 && (!name[length] || name[length] == '.'))
            return true;
        names += length + (names[length] == ' ');
    }
    return false;
}

/* Its row, or -1. */
static int find_reserved(const char *name) {
    for (size_t i = 0; i < ELEMENTS(reserved); i++)
        if (is_among(name, reserved[i].names))
            return (int) i;
    return -1;
}

/* A block's name gives way to that of its first setting. */
static void note_name(StrList *names, const char *name) {
    char **last = names->count > 0 ? &names->items[names->count - 1] : NULL;

    if (last && (str_after(name, *last) ?: "")[0] == '.')
        str_replace(last, name);
    else
        strlist_add(names, name);
}

static unsigned line_at(const char *text, const char *at) {
    unsigned line = 1;

    for (; text < at; text++)
        line += *text == '\n';
    return line;
}

/* With `names`, it lists the settings, and refuses none of them. */
static int check_text(const char *file, const char *text, size_t *tokens, StrList *names, Error *err) {
    Scan scan = { .at = str_skip_bom(text), .tokens = tokens };

    while (next_name(&scan)) {
        int i = names ? -1 : find_reserved(scan.name);
        if (i >= 0)
            return error_permanent(err, -EINVAL, "%s:%u: muster manages Nomad's %s; remove it%s%s", file,
                                   line_at(text, scan.at), scan.name, reserved[i].instead ? ", and use " : "",
                                   reserved[i].instead ?: "");
        if (names)
            note_name(names, scan.name);
    }
    if (scan.depth == DEPTH_MAX)
        return error_permanent(err, -EINVAL, "%s:%u: blocks are nested %d deep; is a brace missing?", file,
                               line_at(text, scan.at), DEPTH_MAX);
    if (*tokens > TOKENS_MAX)
        return error_permanent(err, -E2BIG,
                               "%s:%u: Nomad's settings have more than %d words, marks and comments", file,
                               line_at(text, scan.at), TOKENS_MAX);
    return 0;
}

int nomad_check_settings_text(const char *file, const char *text, Error *err) {
    return check_text(file, text, &(size_t){ 0 }, NULL, err);
}

static int check_file(const char *path, size_t *tokens, StrList *names, Error *err) {
    auto_buffer Buffer text = { 0 };

    int r = file_read(path, MIB, &text, err);
    return r < 0 ? r : check_text(path, buffer_text(&text), tokens, names, err);
}

static int check_directory(const char *directory, StrList *names, Error *err) {
    auto_strlist StrList files = { 0 };
    size_t tokens = 0;

    int r = directory_list(directory, &files, err);
    if (r < 0)
        return error_wrap(err, r, "ConfigDirectory=");
    if (files.count > FILES_MAX)
        return error_permanent(err, -E2BIG, "%s has more than %d files", directory, FILES_MAX);

    FOR_EACH (file, &files) {
        auto_free char *path = path_join(directory, *file);
        bool is_editors = str_after(*file, ".#");
        if (r >= 0 && !is_editors && (str_ends_with(*file, ".hcl") || str_ends_with(*file, ".json")))
            r = check_file(path, &tokens, names, err);
    }
    return MIN(r, 0);
}

int nomad_check_settings_directory(const char *directory, Error *err) {
    return check_directory(directory, NULL, err);
}

int nomad_list_own_settings(const char *path, StrList *out, Error *err) {
    auto_strlist StrList names = { 0 };
    struct stat st;

    int r = stat(path, &st) == 0 && !S_ISDIR(st.st_mode) ? check_file(path, &(size_t){ 0 }, &names, err)
                                                         : check_directory(path, &names, err);
    FOR_EACH (name, &names)
        if (find_reserved(*name) < 0)
            strlist_add(out, *name);
    return r;
}
