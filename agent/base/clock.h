/* Time, in microseconds of CLOCK_BOOTTIME: it never steps, and every process of a boot shares it. */
#pragma once

#include <time.h>

#include "base/macro.h"

typedef uint64_t Usec;

#define MSEC ((Usec) 1000)
#define SECOND (1000 * MSEC)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define FOREVER UINT64_MAX

Usec clock_now(void);
void clock_sleep(Usec duration);

/* Zero once the deadline has passed. */
Usec clock_left(Usec deadline);

/* Waits until `fd` is readable (true) or the time is up. A negative fd only waits. */
bool clock_wait_readable(int fd, Usec timeout);

/* Reads spans such as "90", "1.5s", "500ms" or "1h 30min". A bare number is seconds. */
bool duration_parse(const char *text, Usec *ret);

/* Returned by value, so that `duration_text(d).text` can be a printf argument. */
typedef struct DurationText {
    char text[32];
} DurationText;
DurationText duration_text(Usec duration);

/* A calendar time in UTC, by a format of strftime(); "" if it has none. Returned by value likewise. */
typedef struct DateText {
    char text[64];
} DateText;
DateText date_text(time_t time, const char *format);

#define DATE_COMPACT "%Y%m%dT%H%M%SZ"
#define DATE_RFC3339 "%FT%TZ"
#define DATE_HTTP "%a, %d %b %Y %H:%M:%S GMT"

/* Time and chance as a table, so that a test can run a loop in simulated time. */
typedef struct Clock {
    Usec (*now)(struct Clock *clock);
    uint64_t (*random)(struct Clock *clock);
} Clock;

Clock clock_of_system(void);
