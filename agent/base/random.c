#include "base/random.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/random.h>

#include "base/strings.h"

uint64_t random_u64(void) {
    uint64_t value = 0;

    while (getrandom(&value, sizeof(value), 0) < 0)
        if (errno != EINTR)
            abort();
    return value;
}

char *random_token(void) {
    return str_printf("%016" PRIx64 "%016" PRIx64, random_u64(), random_u64());
}
