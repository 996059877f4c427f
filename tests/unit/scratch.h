/* A temporary directory as a test's state. */
#pragma once

#include <ftw.h>
#include <stdio.h>

#include "unit.h"

#include "base/files.h"

static inline int scratch_make(void **state) {
    char *template = path_join(getenv("TMPDIR") ?: "/tmp", "muster-test-XXXXXX");

    *state = template;
    return mkdtemp(template) ? 0 : -1;
}

static inline int scratch_remove_entry(const char *path, UNUSED const struct stat *st, UNUSED int kind,
                                       UNUSED struct FTW *walk) {
    return remove(path);
}

static inline int scratch_remove(void **state) {
    auto_free char *directory = *state;

    return nftw(directory, scratch_remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

#define scratch_test(name) cmocka_unit_test_setup_teardown(name, scratch_make, scratch_remove)
