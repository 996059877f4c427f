#define ZLIB_CONST
#include "unit.h"

#include <openssl/evp.h>
#include <zlib.h>

#include "base/memory.h"
#include "config/userdata.h"

#define OURS "#muster\n[Signal]\nType=cloudformation\n"
#define MULTIPART "Content-Type: multipart/mixed; boundary=\"==B==\"\nMIME-Version: 1.0\n\n"
#define SCRIPT_PART "--==B==\nContent-Type: text/x-shellscript\n\n#!/bin/sh\necho '\n#muster\n'\n"
#define OUR_PART "--==B==\nContent-Type: text/x-muster\n\n" OURS "\n"
#define PACKED "\x9c\x01 stands for the fifty bytes that the least configuration packs to"
#define UNREADABLE "not UTF-8 text, gzip, base64 or MIME"
#define CLOSE "--==B==--\n"

static Buffer bytes_of(const char *text) {
    Buffer bytes = { 0 };

    buffer_add_text(&bytes, text);
    return bytes;
}

static void wrap_gzip(Buffer *data) {
    z_stream stream = { .next_in = (const Bytef *) data->data, .avail_in = (uInt) data->size };
    size_t room = data->size + KIB;
    auto_free Bytef *packed = xcalloc(room, 1);

    stream.next_out = packed;
    stream.avail_out = (uInt) room;
    assert_int_equal(deflateInit2(&stream, 6, Z_DEFLATED, 16 + MAX_WBITS, 8, Z_DEFAULT_STRATEGY), Z_OK);
    assert_int_equal(deflate(&stream, Z_FINISH), Z_STREAM_END);
    buffer_clear(data);
    buffer_add(data, packed, stream.total_out);
    deflateEnd(&stream);
}

static void wrap_base64(Buffer *data) {
    auto_free char *text = xcalloc(data->size + 3, 2);
    int size = EVP_EncodeBlock((unsigned char *) text, (const unsigned char *) data->data, (int) data->size);

    buffer_clear(data);
    for (int i = 0; i < size; i += 76)
        buffer_printf(data, "%.76s\r\n", text + i);
}

/* `layers` is read from the inside out: g for gzip, b for base64. */
static Buffer wrapped(const char *text, const char *layers) {
    Buffer data = bytes_of(text);

    for (const char *layer = layers; *layer; layer++)
        (*layer == 'g' ? wrap_gzip : wrap_base64)(&data);
    return data;
}

static void assert_yields(const char *text, const char *layers, const char *expected) {
    auto_buffer Buffer data = wrapped(text, layers);
    auto_buffer Buffer out = { 0 };
    Error err = { 0 };

    int r = userdata_extract(data.data, data.size, &out, &err);
    if (r < 0)
        fail_msg("%s", err.text);
    assert_int_equal(r, expected != NULL);
    assert_string_equal(buffer_text(&out), expected ?: "");
}

static void assert_bytes_refused(const char *data, size_t size, const char *cause) {
    auto_buffer Buffer out = { 0 };
    Error err = { 0 };

    assert_true(userdata_extract(data, size, &out, &err) < 0);
    assert_true(err.permanent);
    assert_contains(err.text, cause);
    assert_int_equal(out.size, 0);
}

static void assert_refused(const char *text, const char *layers, const char *cause) {
    auto_buffer Buffer data = wrapped(text, layers);

    assert_bytes_refused(data.data, data.size, cause);
}

static const char *const wrappings[] = { "", "g", "b", "gb", "bb", "gg", "bg", "gbb" };

TEST(every_wrapping_gives_the_same_text) {
    for (size_t i = 0; i < ELEMENTS(wrappings); i++) {
        assert_yields(OURS, wrappings[i], OURS);
        assert_yields(MULTIPART SCRIPT_PART OUR_PART CLOSE, wrappings[i], OURS);
    }
}

TEST(the_marker_survives_editors_and_templates) {
    const char *const texts[] = {
        "#muster",           "#muster\r\n[Node]\r\n", "\xef\xbb\xbf#muster\n",           "\n  #muster \n",
        "#muster\r[Node]\r", "# Muster\n[node]\n",    "# A licence\n\n#muster\n[Node]\n"
    };

    for (size_t i = 0; i < ELEMENTS(texts); i++)
        assert_yields(texts[i], "", texts[i]);
}

TEST(somebody_elses_data_is_not_ours) {
    const char *const texts[] = {
        "",
        "\n",
        "#!/bin/sh\ncat <<E\n#muster\nE\n",
        "#cloud-config\nruncmd: [muster up]\n",
        "#mustered\n",
        "#!/bin/sh\necho caf\xe9\n",
        ("Content-Type: application/octet-stream\n\n" PACKED),
        "role-web",
        "prod",
        "role=web",
        "name: web\nsize: 3\n",
        "{\"ignition\": {}}",
        "[settings.kubernetes]\nname = \"x\"\n",
        "Content-Type: text/cloud-config\n\nruncmd: []\n",
        "# muster is configured by write_files\n#cloud-config\n",
        "[Node]\nColour=red\n",
        "[cluster]\nname = web\n",
        "# muster\nruncmd: []\n",
        "[Unit]\nDescription=x\n[Signal]\nType=cloudformation\n",
        (MULTIPART SCRIPT_PART CLOSE),
    };

    for (size_t i = 0; i < ELEMENTS(texts); i++)
        for (size_t j = 0; j < ELEMENTS(wrappings); j++)
            assert_yields(texts[i], i == 0 ? "" : wrappings[j], NULL);
}

TEST(what_was_plainly_meant_for_us_is_not_ignored) {
    const char utf16[] = "\xff\xfe#\0m\0u\0s\0t\0e\0r\0\r\0\n";

    assert_bytes_refused(utf16, sizeof(utf16), "UTF-16");
    assert_refused("[Signal]\nType=cloudformation\n", "", "first line is not #muster");
}

TEST(no_slip_of_an_editor_or_a_template_passes_for_somebody_elses_data) {
    const char *const slips[][2] = {
        { "[signal]\ntype: gce\n", "first line is not #muster" },
        { "#muster\xc2\xa0\n[Signal]\nType=gce\n", "first line is not #muster" },
        { "## template: jinja\n" OURS, "first line is not #muster" },
        { "[Cluster]\nTpye=etcd\nName=prod\n", "first line is not #muster" },
        { "#muster [Signal] Type=gce\n", "line breaks have been lost" },
        { "#muster\\n[Signal]\\nType=gce\\n", "line breaks are escaped" },
        { "\"#muster\\r\\n[Signal]\"", "line breaks are escaped" },
        { "%23muster%0A%5BSignal%5D", "line breaks are escaped" },
        { MULTIPART "--==B==\nContent-Type: text/cloud-config\n\n" OURS CLOSE, "make it text/x-muster" },
        { "\3757zXZ" PACKED, UNREADABLE },
        { "\x28\xb5\x2f\xfd" PACKED, UNREADABLE },
        { "BZh91AY&SY" PACKED, UNREADABLE },
    };

    for (size_t i = 0; i < ELEMENTS(slips); i++)
        for (size_t j = 0; j < ELEMENTS(wrappings); j++)
            assert_refused(slips[i][0], wrappings[j], slips[i][1]);
}

/* What `>` writes in Windows PowerShell. */
static Buffer widened(const char *text, const char *layers) {
    auto_buffer Buffer narrow = wrapped(text, layers);
    Buffer wide = bytes_of("\xff\xfe");

    for (size_t i = 0; i < narrow.size; i++)
        buffer_add(&wide, (const char[]){ narrow.data[i], 0 }, 2);
    return wide;
}

TEST(utf16_is_named_around_any_wrapping) {
    auto_buffer Buffer encoded = widened(OURS, "gb");
    auto_buffer Buffer shared = widened(MULTIPART SCRIPT_PART OUR_PART CLOSE, "");

    assert_bytes_refused(encoded.data, encoded.size, "UTF-16");
    assert_bytes_refused(shared.data, shared.size, "UTF-16");
}

TEST(no_cut_of_a_gzip_stream_is_taken_or_ignored) {
    auto_buffer Buffer data = wrapped(OURS, "g");

    for (size_t size = 3; size < data.size; size++)
        assert_bytes_refused(data.data, size, "gzip stream is cut short");
    data.data[data.size - 6] ^= 1;
    assert_bytes_refused(data.data, data.size, "gzip stream is damaged");
}

TEST(gzip_streams_may_follow_one_another) {
    auto_buffer Buffer data = wrapped("#muster\n", "g");
    auto_buffer Buffer second = wrapped("[Node]\n", "g");
    auto_buffer Buffer out = { 0 };
    Error err;

    buffer_add(&data, second.data, second.size);
    buffer_add_text(&data, "\n");
    assert_int_equal(userdata_extract(data.data, data.size, &out, &err), 1);
    assert_string_equal(out.data, "#muster\n[Node]\n");

    buffer_add_text(&data, "junk");
    assert_bytes_refused(data.data, data.size, "gzip");
}

TEST(damaged_base64_is_named) {
    auto_buffer Buffer plain = wrapped(OURS, "b");
    auto_buffer Buffer packed = wrapped(OURS, "gb");

    assert_bytes_refused(plain.data, 22, "base64");
    assert_bytes_refused(packed.data, 22, "base64");
    assert_bytes_refused(packed.data, 24, "gzip");
    plain.data[30] = '!';
    assert_bytes_refused(plain.data, plain.size, "base64");
}

TEST(depth_and_size_are_limited) {
    auto_free char *huge = xcalloc(9 * MIB, 1);
    auto_buffer Buffer many = bytes_of(MULTIPART);

    assert_yields(OURS, "gbgbgbgb", OURS);
    assert_refused(OURS, "gbgbgbgbg", "limit of 8 times");

    memset(huge, ' ', 9 * MIB - 1);
    assert_refused(huge, "g", "limit of 8 MiB");
    assert_bytes_refused(huge, MIB + 1, "limit of 1 MiB");

    for (int i = 0; i < 300; i++)
        buffer_add_text(&many, SCRIPT_PART);
    assert_refused(many.data, "", "limit of 256 parts");
}

TEST(mime_is_read_as_tools_and_people_write_it) {
    const char *const documents[] = {
        "From nobody Thu Jan  1 00:00:00 1970\n" MULTIPART "A preamble.\n" OUR_PART SCRIPT_PART CLOSE "More.",
        "mime-version: 1.0\r\ncontent-type: Multipart/Mixed;\r\n\tBoundary=B\r\n\r\n"
        "--B \r\nCONTENT-TYPE: Text/X-Muster; charset=\"us-ascii\"\r\n\r\n" OURS "\r\n--B--",
        "Content-Type: multipart/mixed; boundary=B\r\r--B\rContent-Type: text/x-muster\r\r" OURS "\r--B--\r",
        "Content-Type: multipart/mixed;\r\r\n boundary=B\r\r\n\r\r\n--B\r\r\n\r\r\n" OURS "\r\n--B--",
        MULTIPART OUR_PART "--==B==\n",
        MULTIPART SCRIPT_PART OUR_PART,
        MULTIPART OUR_PART SCRIPT_PART,
        MULTIPART "--==B==\nContent-Type: text/cloud-config\n#cloud-config\n" OUR_PART CLOSE,
        MULTIPART "--==B==\nContent-Type: text/plain\n\n" OURS "\n" CLOSE,
        MULTIPART "--==B==\n\n" OURS "\n" CLOSE,
        MULTIPART "--==B==\nContent-Type: multipart/mixed; boundary=I\n\n"
                  "--I\nContent-Type: text/x-muster\n\n" OURS "\n--I--\n" CLOSE,
        ("Content-Type: text/x-muster\nContent-Transfer-Encoding: quoted-printable\n\n"
         "#muster\n[Signal]\nType=3Dcloud=\nformation\n"),
    };

    for (size_t i = 0; i < ELEMENTS(documents); i++)
        assert_yields(documents[i], "", OURS);
    assert_yields("Content-Type: text/x-muster\n\n[Node]\n", "", "[Node]\n");
}

TEST(our_part_alone_may_be_packed) {
    const char *const headers[] = {
        "Content-Type: text/x-muster\nContent-Transfer-Encoding: base64",
        "Content-Type: application/x-gzip\nContent-Transfer-Encoding: base64",
        "Content-Type: text/x-muster",
    };
    auto_buffer Buffer packed = wrapped(OURS, "gb");

    for (size_t i = 0; i < ELEMENTS(headers); i++) {
        auto_free char *text =
            str_printf(MULTIPART SCRIPT_PART "--==B==\n%s\n\n%s" CLOSE, headers[i], packed.data);
        assert_yields(text, "", OURS);
    }
}

TEST(malformed_mime_is_reported_as_mime) {
    assert_refused("Content-Type: multipart/mixed; boundary=\"==B==\"\n" OUR_PART CLOSE, "",
                   "MIME: a blank line");
    assert_refused(MULTIPART "--==B==\nContent-Type: text/x-muster\n" OURS CLOSE, "", "MIME: a blank line");
    assert_refused("Content-Type: multipart/mixed\n\n" OUR_PART CLOSE, "", "has no boundary");
    assert_refused("Content-Type: multipart/mixed; boundary=X\n\n" OUR_PART CLOSE, "",
                   "starts with the line --X");
    assert_refused(MULTIPART OUR_PART "Stack=pro", "", "MIME: it is cut short");
    assert_refused(MULTIPART OUR_PART OUR_PART CLOSE, "", "more than one part");
    assert_refused("Content-Type: text/x-muster\nContent-Transfer-Encoding: base64\n\nI211c", "", "base64");
    assert_refused("Content-Type: text/x-muster\nContent-Transfer-Encoding: uuencode\n\nx", "", "uuencode");
}

/* Under the sanitizers this also shows that no mutation reads out of bounds. */
TEST(any_mutation_gives_a_text_an_absence_or_a_permanent_error) {
    const char document[] = MULTIPART SCRIPT_PART OUR_PART CLOSE;
    const char replacements[] = { '\0', '\n', '\r', '-', '"', ' ', ':', '\xff' };

    for (size_t at = 0; at < sizeof(document) - 1; at++)
        for (size_t i = 0; i <= sizeof(replacements); i++) {
            auto_buffer Buffer data = bytes_of(document);
            auto_buffer Buffer out = { 0 };
            Error err = { 0 };

            if (i < sizeof(replacements))
                data.data[at] = replacements[i];
            else
                data.size = at;
            int r = userdata_extract(data.data, data.size, &out, &err);
            assert_true(r == 1 || out.size == 0);
            assert_true(r >= 0 || err.permanent);
            /* A cut gives whole lines or nothing. */
            if (r == 1 && i == sizeof(replacements))
                assert_true(str_after(OURS "\n", buffer_text(&out)) &&
                            (out.size == 0 || (OURS "\n")[out.size] == '\n'));
        }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_wrapping_gives_the_same_text),
        cmocka_unit_test(the_marker_survives_editors_and_templates),
        cmocka_unit_test(somebody_elses_data_is_not_ours),
        cmocka_unit_test(what_was_plainly_meant_for_us_is_not_ignored),
        cmocka_unit_test(no_slip_of_an_editor_or_a_template_passes_for_somebody_elses_data),
        cmocka_unit_test(utf16_is_named_around_any_wrapping),
        cmocka_unit_test(no_cut_of_a_gzip_stream_is_taken_or_ignored),
        cmocka_unit_test(gzip_streams_may_follow_one_another),
        cmocka_unit_test(damaged_base64_is_named),
        cmocka_unit_test(depth_and_size_are_limited),
        cmocka_unit_test(mime_is_read_as_tools_and_people_write_it),
        cmocka_unit_test(our_part_alone_may_be_packed),
        cmocka_unit_test(malformed_mime_is_reported_as_mime),
        cmocka_unit_test(any_mutation_gives_a_text_an_absence_or_a_permanent_error),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
