/* Getting the output of `muster report` to ReportTo=. */
#pragma once

#include "steps/step.h"

/* Offline. */
int upload_check_config(const Config *config, Error *err);

/* Takes at most 25 seconds. Returns a sentence on what became of the report, which the caller frees. */
char *upload_report(const Step *step, const char *node_id);
