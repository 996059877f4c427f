/* What other types of signal share with Type=webhook. */
#pragma once

#include "signal/ops.h"

/* {"status", "node", "reason"}. The caller owns it. */
json_object *webhook_report(const Verdict *verdict);

/* One POST to URL=; it adds the Content-Type to `headers`. `ret_status` is 0 if there was no reply. */
int webhook_post(const SignalConfig *signal, StrList *headers, json_object *body, long *ret_status,
                 Error *err);
