/* Other programs that tell Azure that a VM is ready. */
#pragma once

/* The name of one that does so on the machine under `root`, which is "" outside tests; or NULL. */
const char *azure_reporting_agent(const char *root);
