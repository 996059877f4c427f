/* The steps of a boot, drawn for a terminal. */
#pragma once

#include "io/json.h"

typedef struct Timeline {
    bool colour, unicode;
    unsigned frames;      /* drawn so far */
    unsigned lines_drawn; /* by the last frame, and still on the screen */
} Timeline;

/* False unless standard output is a terminal that can move its cursor. Honours $NO_COLOR and the locale. */
bool timeline_open(Timeline *ret);

/* Prints one bar for each of `steps`, which are as in `muster status --json`. */
void timeline_print(const Timeline *timeline, json_object *steps, const char *runtime_directory);

/* The same under a headline, cut to the screen, in place of the last frame. */
void timeline_draw_frame(Timeline *timeline, const char *headline, json_object *steps,
                         const char *runtime_directory);
void timeline_erase_frame(Timeline *timeline);
