#include "cloud/azure/agents.h"

#include <glob.h>

#include "base/files.h"

/* With a `line`, the file must have that line, indented or not. */
static bool any_file(const char *root, const char *pattern, const char *line) {
    auto_free char *rooted = str_printf("%s%s", root, pattern);
    CLEANUP(globfree) glob_t found = { 0 };

    if (glob(rooted, GLOB_BRACE, NULL, &found) != 0)
        return false;
    for (size_t i = 0; line && i < found.gl_pathc; i++) {
        auto_buffer Buffer text = { 0 };
        auto_strlist StrList lines = { 0 };

        (void) file_read(found.gl_pathv[i], MIB, &text, &(Error){ 0 });
        strlist_split(&lines, buffer_text(&text), "\n");
        FOR_EACH (each, &lines)
            if (str_eq(str_trim(*each), line))
                return true;
    }
    return !line;
}

const char *azure_reporting_agent(const char *root) {
    /* It reports whatever Provisioning.Agent says, even "disabled". */
    if (any_file(root, "/{etc,usr/lib}/systemd/system/*.wants/{waagent,walinuxagent}.service", NULL))
        return "waagent";
    if (any_file(root, "/run/cloud-init/cloud-id", "azure") &&
        !any_file(root, "/etc/cloud/{cloud.cfg,cloud.cfg.d/*.cfg}", "experimental_skip_ready_report: true"))
        return "cloud-init";
    if (any_file(root, "/{etc,usr/lib}/systemd/system/*.wants/azure-init.service", NULL))
        return "azure-init";
    return NULL;
}
