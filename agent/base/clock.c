#include "base/clock.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <time.h>

#include "base/random.h"
#include "base/strings.h"

Usec clock_now(void) {
    struct timespec now;

    if (clock_gettime(CLOCK_BOOTTIME, &now) < 0)
        abort();
    return (Usec) now.tv_sec * SECOND + (Usec) now.tv_nsec / 1000;
}

Usec clock_left(Usec deadline) {
    Usec now = clock_now();

    return deadline > now ? deadline - now : 0;
}

bool clock_wait_readable(int fd, Usec timeout) {
    Usec deadline = timeout == FOREVER ? FOREVER : clock_now() + timeout;
    struct pollfd watched = { .fd = fd, .events = POLLIN };

    for (;;) {
        Usec left = clock_left(deadline);
        struct timespec span = { (time_t) (left / SECOND), (long) (left % SECOND * 1000) };
        int ready = ppoll(&watched, 1, timeout == FOREVER ? NULL : &span, NULL);
        if (ready >= 0 || errno != EINTR)
            return ready > 0;
    }
}

void clock_sleep(Usec duration) {
    (void) clock_wait_readable(-1, duration);
}

/* A lone M is months to systemd, and to ISO 8601 before its T. */
static Usec unit_length(const char *name, size_t size, bool has_minutes) {
    static const struct {
        const char *names;
        Usec length;
    } units[] = {
        { "ms msec", MSEC },
        { "s sec secs second seconds", SECOND },
        { "m min mins minute minutes", MINUTE },
        { "h hr hrs hour hours", HOUR },
        { "d day days", 24 * HOUR },
        { "w week weeks", 24 * HOUR * 7 },
    };
    auto_free char *wanted = str_lower(str_ndup(name, size));

    if (str_eq(wanted, "m") && !has_minutes)
        return 0;
    for (size_t i = 0; i < ELEMENTS(units); i++) {
        auto_strlist StrList names = { 0 };
        strlist_split(&names, units[i].names, " ");
        if (strlist_has(&names, wanted))
            return units[i].length;
    }
    return 0;
}

bool duration_parse(const char *text, Usec *ret) {
    const double longest = 100.0 * 365 * 24 * (double) HOUR;
    double total = 0;
    bool iso = text[0] == 'P' || text[0] == 'p', in_time = false;
    const char *p = text + iso;

    do {
        if (iso && !in_time && (*p == 'T' || *p == 't')) {
            in_time = true;
            p++;
        }

        size_t size = strspn(p, DIGITS ".");
        auto_free char *digits = str_ndup(p, size);
        char *end = NULL;
        double number = strtod(digits, &end);
        if (size == 0 || *end)
            return false;

        bool bare = p == text && !p[size];
        p += size + strspn(p + size, " ");
        size = MIN(strspn(p, LETTERS), iso ? 1 : SIZE_MAX);
        Usec unit = bare ? SECOND : unit_length(p, size, iso ? in_time : *p == 'm');
        total += number * (double) unit;
        if (unit == 0 || total > longest)
            return false;
        p += size + strspn(p + size, " ");
    } while (*p);

    *ret = (Usec) total;
    return true;
}

DurationText duration_text(Usec duration) {
    DurationText out;
    uint64_t seconds = duration / SECOND, minutes = seconds / 60;

    if (duration < SECOND)
        STR_FORMAT(out.text, "%" PRIu64 "ms", duration / MSEC);
    else if (duration < MINUTE)
        STR_FORMAT(out.text, "%.3gs", (double) duration / (double) SECOND);
    else if (duration >= HOUR)
        STR_FORMAT(out.text, "%" PRIu64 "h %" PRIu64 "min", minutes / 60, minutes % 60);
    else if (seconds % 60 == 0)
        STR_FORMAT(out.text, "%" PRIu64 "min", minutes);
    else
        STR_FORMAT(out.text, "%" PRIu64 "min %" PRIu64 "s", minutes, seconds % 60);
    return out;
}

DateText date_text(time_t time, const char *format) {
    DateText out;
    struct tm utc;

    if (!gmtime_r(&time, &utc) || strftime(out.text, sizeof(out.text), format, &utc) == 0)
        out.text[0] = '\0';
    return out;
}

static Usec system_now(UNUSED Clock *clock) {
    return clock_now();
}

static uint64_t system_random(UNUSED Clock *clock) {
    return random_u64();
}

Clock clock_of_system(void) {
    return (Clock){ .now = system_now, .random = system_random };
}
