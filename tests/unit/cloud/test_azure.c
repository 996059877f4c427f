#include "scratch.h"

#include "cloud/azure/agents.h"
#include "cloud/azure/environment.h"

static void put(const char *root, const char *name, const char *text) {
    auto_free char *path = path_join(root, name);
    auto_free char *directory = path_parent(path);
    Error err;

    assert_int_equal(directory_make(directory, 0755, &err), 0);
    assert_int_equal(file_write(path, text, strlen(text), 0644, WRITE_VOLATILE, &err), 0);
}

static void waagent_reports_only_if_it_is_enabled(void **state) {
    put(*state, "usr/lib/systemd/system/walinuxagent.service", "");
    assert_null(azure_reporting_agent(*state));
    put(*state, "etc/systemd/system/multi-user.target.wants/walinuxagent.service", "");
    assert_string_equal(azure_reporting_agent(*state), "waagent");
}

static void cloud_init_reports_on_azure_unless_told_not_to(void **state) {
    put(*state, "run/cloud-init/cloud-id", "nocloud\n");
    assert_null(azure_reporting_agent(*state));
    put(*state, "run/cloud-init/cloud-id", "azure\n");
    put(*state, "etc/cloud/cloud.cfg", "# experimental_skip_ready_report: true\n");
    assert_string_equal(azure_reporting_agent(*state), "cloud-init");
    put(*state, "etc/cloud/cloud.cfg.d/90.cfg",
        "datasource:\n  Azure:\n    experimental_skip_ready_report: true\n");
    assert_null(azure_reporting_agent(*state));
}

static void a_national_cloud_has_its_own_addresses(UNUSED void **state) {
    AzureImds imds = { .instance = { .vm_id = (char[]){ "known" },
                                     .environment = (char[]){ "AZURECHINACLOUD" } } };
    const AzureEnvironment *environment = NULL;
    Error err;

    assert_int_equal(azure_environment(&imds, "Blob", &environment, &err), 0);
    assert_string_equal(environment->blob_suffix, "blob.core.chinacloudapi.cn");
    imds.instance.environment[0] = '?';
    assert_true(azure_environment(&imds, "Blob", &environment, &err) < 0 && err.permanent);
    assert_non_null(strstr(err.text, "set Blob= in [Endpoints]"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(waagent_reports_only_if_it_is_enabled),
        scratch_test(cloud_init_reports_on_azure_unless_told_not_to),
        cmocka_unit_test(a_national_cloud_has_its_own_addresses),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
