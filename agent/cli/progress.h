/* One line on a terminal that shows, during long work, what is being done, for how long, and how much data
 * has moved. Where standard error is no terminal, nothing is shown. */
#pragma once

/* Starts the line, or starts it over for the next piece of work. */
void progress_show(const char *doing);

/* Erases it, which must happen before anything else is printed. */
void progress_end(void);

/* Prints news that differs from `*last` on a line of its own, and shows the wait below it. */
void print_progress(const char *news, char **last);
