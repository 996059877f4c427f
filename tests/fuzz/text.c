/* What users write, and what programs log. */
#include "fuzz.h"

#include "base/redact.h"
#include "config/userdata.h"
#include "engine/nomad/conflicts.h"
#include "steps/config/sources.h"

/* What `muster check --print` shows must be a configuration with the same meaning. */
static void require_printable(const Config *config) {
    auto_free char *printed = config_print(config, true);
    auto_sources Sources sources = { 0 };
    auto_config Config *again = NULL;
    Error err = { 0 };

    if (sources_add(&sources, "printed", printed, strlen(printed), &err) < 0)
        return;
    REQUIRE(config_parse(&sources, &again, &err) >= 0);

    auto_free char *reprinted = config_print(again, true);
    REQUIRE(str_eq(printed, reprinted));
}

/* The INI reader, every type of value, and every layer's own checks. A form feed starts a second source. */
void fuzz_config(const char *data, size_t size) {
    const char *cut = memchr(data, '\f', size);
    size_t first = cut ? (size_t) (cut - data) : size;
    auto_sources Sources sources = { 0 };
    auto_config Config *config = NULL;
    Error err = { 0 };

    if (sources_add(&sources, "first", data, first, &err) < 0 ||
        (cut && sources_add(&sources, "second", cut + 1, size - first - 1, &err) < 0))
        return;

    auto_config Config *reviewed = sources_review(&sources);
    if (explained(sources_check(&sources, &config, &err), &err) >= 0) {
        REQUIRE(reviewed->mistakes.count == 0);
        require_printable(config);
        return;
    }
    REQUIRE(err.permanent);
    REQUIRE(reviewed->mistakes.count > 0);
}

/* MIME, gzip, base64 and quoted-printable. */
void fuzz_user_data(const char *data, size_t size) {
    auto_buffer Buffer ours = { 0 };
    Error err = { 0 };

    int r = explained(userdata_extract(data, size, &ours, &err), &err);
    REQUIRE(r >= 0 || err.permanent);
    REQUIRE(r > 0 || ours.size == 0);
}

void fuzz_redact(const char *data, size_t size) {
    static const char secret[] = "hunter2!";
    auto_free char *text = str_ndup(data, size);
    auto_strlist StrList known = { 0 };

    strlist_add(&known, secret);
    auto_free char *redacted = redact(text, &known);
    REQUIRE(!strstr(redacted, secret) && !strchr(redacted, '\033'));
}

/* HCL or JSON, as far as muster follows it. */
void fuzz_nomad_settings(const char *data, size_t size) {
    auto_free char *text = str_ndup(data, size);
    Error err = { 0 };

    (void) explained(nomad_check_settings_text("user.hcl", text, &err), &err);
}
