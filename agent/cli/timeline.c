#include "cli/timeline.h"

#include <stdio.h>
#include <sys/ioctl.h>

#include "base/memory.h"
#include "node/record.h"

enum {
    BAR_WIDTH_MIN = 8,
    BAR_WIDTH_MAX = 32,
    BESIDE_BAR = 23 /* the columns of a row that are neither bar nor detail */
};

typedef struct Look {
    const char *colour, *mark, *ascii_mark;
} Look;

static const Look looks[] = {
    [STEP_PENDING] = { "2", "○", "." },
    [STEP_WORKING] = { "33", NULL, NULL },
    [STEP_DONE] = { "32", "✓", "+" },
    [STEP_FAILED] = { "1;31", "✗", "!" },
};

typedef struct Row {
    const char *name;
    StepRecord record;
    const Look *look;
} Row;

typedef struct Chart {
    Row *items;
    size_t count;
    Usec began, ended;
    size_t columns, bar_width;
} Chart;

static bool locale_is_utf8(void) {
    static const char *const variables[] = { "LC_ALL", "LC_CTYPE", "LANG" };

    for (size_t i = 0; i < ELEMENTS(variables); i++) {
        const char *value = getenv(variables[i]);
        if (!str_empty(value))
            return strcasestr(value, "UTF-8") || strcasestr(value, "utf8");
    }
    return false;
}

bool timeline_open(Timeline *ret) {
    *ret = (Timeline){ .colour = str_empty(getenv("NO_COLOR")), .unicode = locale_is_utf8() };
    return isatty(STDOUT_FILENO) && !str_empty(getenv("TERM")) && !str_eq(getenv("TERM"), "dumb");
}

static void chart_clear(Chart *chart) {
    FOR_EACH (row, chart)
        record_clear(&row->record);
    free(chart->items);
}

static Chart chart_read(json_object *steps, const char *runtime_directory) {
    Chart chart = { .began = FOREVER };
    struct winsize window = { 0 };

    /* A serial console knows no size. */
    (void) ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
    chart.columns = window.ws_col ?: 80;
    chart.bar_width = MIN(MAX(chart.columns / 6, BAR_WIDTH_MIN), BAR_WIDTH_MAX);

    JSON_FOR_EACH (step, steps) {
        Row *row = APPEND(&chart);
        StepRecord *record = &row->record;

        row->name = json_get_string(step, "step");
        record_read(runtime_directory, row->name, record);

        /* The status may know better than the record that this is no failure. */
        bool excused = record->state == STEP_FAILED && !str_eq(json_get_string(step, "state"), "failed");
        row->look = &looks[excused ? STEP_PENDING : record->state];
        if (record->state == STEP_PENDING)
            continue;
        record->finished = MAX(record->finished ?: clock_now(), record->started);
        chart.began = MIN(chart.began, record->started);
        chart.ended = MAX(chart.ended, record->finished);
    }
    return chart;
}

static size_t cell_at(const Chart *chart, Usec time) {
    return MIN((time - chart->began) / ((chart->ended - chart->began) / chart->bar_width + 1),
               chart->bar_width - 1);
}

static void paint(const Timeline *timeline, const char *colour, const char *text) {
    if (timeline->colour)
        printf("\033[%sm%s\033[0m", colour, text);
    else
        printf("%s", text);
}

static const char *mark_of(const Timeline *timeline, const Look *look) {
    static const char *const spinner[] = { "◐", "◓", "◑", "◒" }, *const ascii_spinner[] = { "-", "\\", "|",
                                                                                            "/" };

    if (!look->mark)
        return (timeline->unicode ? spinner : ascii_spinner)[timeline->frames % ELEMENTS(spinner)];
    return timeline->unicode ? look->mark : look->ascii_mark;
}

static void print_bar(const Timeline *timeline, const Chart *chart, const Row *row) {
    const StepRecord *record = &row->record;
    auto_buffer Buffer bar = { 0 };

    for (size_t cell = 0; cell < chart->bar_width; cell++) {
        bool busy = record->state != STEP_PENDING && cell >= cell_at(chart, record->started) &&
                    cell <= cell_at(chart, record->finished);
        buffer_add_text(&bar, !busy ? " " : timeline->unicode ? "━" : "=");
    }
    paint(timeline, row->look->colour, bar.data);
}

/* No character is wider than it has bytes, so this never wraps. */
static void print_cut(const char *text, size_t room) {
    auto_free char *visible = str_visible(text);

    str_copy(visible, MIN(strlen(visible), room) + 1, visible);
    printf("%s\n", visible);
}

static void print_row(const Timeline *timeline, const Chart *chart, const Row *row, size_t room) {
    const StepRecord *record = &row->record;
    bool pending = record->state == STEP_PENDING;

    paint(timeline, row->look->colour, mark_of(timeline, row->look));
    printf(" %-8s", row->name);
    print_bar(timeline, chart, row);
    printf(" %9.9s  ", pending ? "" : duration_text(record->finished - record->started).text);
    print_cut(pending ? "pending" : record->detail, room);
}

void timeline_print(const Timeline *timeline, json_object *steps, const char *runtime_directory) {
    CLEANUP(chart_clear) Chart chart = chart_read(steps, runtime_directory);

    FOR_EACH (row, &chart)
        print_row(timeline, &chart, row, SIZE_MAX);
}

void timeline_draw_frame(Timeline *timeline, const char *headline, json_object *steps,
                         const char *runtime_directory) {
    CLEANUP(chart_clear) Chart chart = chart_read(steps, runtime_directory);

    if (timeline->lines_drawn > 0)
        printf("\033[%uA", timeline->lines_drawn);
    printf("\r\033[K");
    print_cut(headline, chart.columns - 1);
    timeline->lines_drawn = 1;

    /* A row that wrapped would make the next frame start too low. */
    if (chart.columns > BESIDE_BAR + chart.bar_width)
        FOR_EACH (row, &chart) {
            printf("\033[K");
            print_row(timeline, &chart, row, chart.columns - BESIDE_BAR - chart.bar_width);
            timeline->lines_drawn++;
        }
    timeline->frames++;
    (void) fflush(stdout);
}

void timeline_erase_frame(Timeline *timeline) {
    if (timeline->lines_drawn > 0)
        printf("\033[%uA\r\033[J", timeline->lines_drawn);
    timeline->lines_drawn = 0;
}
