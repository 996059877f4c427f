#include "engine/version.h"

#include "io/process.h"

Version version_parse(const char *text) {
    const char *next = text ? text + strcspn(text, DIGITS) : "";
    unsigned parts[3];

    for (size_t i = 0; i < ELEMENTS(parts); i++) {
        size_t digits = strspn(next, DIGITS);
        if (digits == 0 || digits > 4 || (i < 2 && next[digits] != '.'))
            return (Version){ 0 };
        parts[i] = (unsigned) strtoul(next, NULL, 10);
        next += digits + 1;
    }
    return (Version){ parts[0], parts[1], parts[2] };
}

void version_of_program(const char *binary, char ret[VERSION_SIZE]) {
    const Command command = { (const char *[]){ binary, "--version", NULL }, .timeout = 30 * SECOND };
    auto_buffer Buffer output = { 0 };

    /* Warnings may come first. */
    (void) process_run(&command, &output, &(Error){ 0 });
    Version found = version_parse(strstr(buffer_text(&output), "etcd Version: ")
                                      ?: strstr(buffer_text(&output), "Nomad v"));
    ret[0] = '\0';
    if (version_is_known(found))
        str_format(ret, VERSION_SIZE, "%u.%u.%u", found.major, found.minor, found.patch);
}

int version_refuse(const char *engine, Version installed, const Witness *witness, Error *err, const char *way,
                   ...) {
    va_list args;

    va_start(args, way);
    auto_free char *text = str_vprintf(way, args);
    va_end(args);
    return error_permanent(err, -EPROTO, "%s %u.%u.%u is installed here, but %s %u.%u.%u. %s", engine,
                           installed.major, installed.minor, installed.patch, witness->who,
                           witness->version.major, witness->version.minor, witness->version.patch, text);
}
