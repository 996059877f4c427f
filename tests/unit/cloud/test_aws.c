#include "unit.h"

#include "base/encoding.h"
#include "cloud/aws/endpoint.h"
#include "cloud/aws/platform.h"
#include "cloud/aws/reply.h"
#include "io/xml.h"

static Xml *parse(const char *text, Error *err) {
    Xml *root = NULL;

    return xml_parse(text, strlen(text), &root, err) < 0 ? NULL : root;
}

static AwsReply reply_of(long status, const char *body) {
    AwsReply reply = { .http.status = status };

    buffer_add_text(&reply.http.body, body);
    aws_reply_interpret(&reply);
    return reply;
}

TEST(xml_is_found_by_whole_paths) {
    Error err;
    auto_xml Xml *root =
        parse("<?xml version='1.0'?><r xmlns='urn:x' xmlns:p='urn:p'><deep><id>no</id></deep>"
              "<set><item>1</item><other/><p:item>2</p:item></set>"
              "<id>a &amp; &#x62;<![CDATA[<c>]]></id><empty/></r>",
              &err);
    const Xml *second = xml_next(xml_find(root, "set/item"));

    assert_string_equal(xml_text(root, "id"), "a & b<c>");
    assert_string_equal(xml_text(root, "empty"), "");
    assert_string_equal(xml_text(second, ""), "2");
    assert_null(xml_next(second));
    assert_null(xml_text(root, "item"));
    assert_null(xml_text(NULL, "id"));
}

TEST(xml_that_is_broken_deep_or_has_a_doctype_is_refused) {
    auto_buffer Buffer deep = { 0 };
    Error err;

    assert_null(parse("", &err));
    assert_null(parse("<a><b>cut", &err));
    assert_null(parse("<!DOCTYPE a [<!ENTITY e 'x'>]><a>&e;</a>", &err));
    assert_contains(err.text, "DOCTYPE");

    for (int i = 0; i < 32; i++)
        buffer_add_text(&deep, "<a>");
    buffer_add_text(&deep, "<b/>");
    assert_null(parse(deep.data, &err));
    assert_contains(err.text, "nested too deeply");
}

TEST(a_refusal_is_read_in_each_services_shape) {
    const char *const bodies[] = {
        "<Error><Code>X</Code><Message>first\nx-amz-security-token:secret</Message></Error>",
        "<ErrorResponse><Error><Message>first</Message><Code>X</Code></Error></ErrorResponse>",
        "<Response><Errors><Error><Code>X</Code><Message>first</Message></Error></Errors></Response>",
    };

    for (size_t i = 0; i < ELEMENTS(bodies); i++) {
        auto_aws_reply AwsReply reply = reply_of(400, bodies[i]);
        assert_string_equal(reply.code, "X");
        assert_string_equal(reply.message, "first");
    }
}

TEST(only_a_regions_name_can_redirect_a_request) {
    auto_aws_reply AwsReply good = reply_of(400, "<Error><Region>eu-west-1</Region></Error>");
    auto_aws_reply AwsReply bad = reply_of(400, "<Error><Region>example.org/</Region></Error>");

    assert_string_equal(good.region, "eu-west-1");
    assert_string_equal(bad.region, "");
}

TEST(refusals_are_sorted_by_whether_waiting_helps) {
    const struct {
        long status;
        const char *code;
        CallOutcome outcome;
    } cases[] = {
        { 200, "NoSuchKey", CALL_SUCCESS },
        { 400, "Throttling", CALL_THROTTLED },
        { 503, "RequestLimitExceeded", CALL_THROTTLED },
        { 500, "InternalError", CALL_TRANSIENT },
        { 409, "ConditionalRequestConflict", CALL_TRANSIENT },
        { 400, "InvalidInstanceID.NotFound", CALL_TRANSIENT },
        { 404, "", CALL_TRANSIENT },
        { 403, "", CALL_TRANSIENT },
        { 400, "ExpiredToken", CALL_TRANSIENT },
        { 403, "AccessDenied", CALL_DENIED },
        { 401, "AuthFailure", CALL_DENIED },
        { 404, "NoSuchBucket", CALL_INVALID },
        { 400, "ValidationError", CALL_INVALID },
        { 501, "NotImplemented", CALL_INVALID },
    };

    for (size_t i = 0; i < ELEMENTS(cases); i++) {
        auto_free char *body = str_printf("<Error><Code>%s</Code></Error>", cases[i].code);
        auto_aws_reply AwsReply reply = reply_of(cases[i].status, body);
        assert_int_equal(aws_reply_outcome(&reply), cases[i].outcome);
    }
}

TEST(a_bucket_is_addressed_so_that_the_certificate_fits) {
    auto_free char *plain = aws_object_url(NULL, "eu-west-1", "acme", "a/b");
    auto_free char *dotted = aws_object_url(NULL, "cn-north-1", "acme.org", "a/b");
    auto_free char *local = aws_object_url("http://store.test:9000/", "auto", "acme", "a b");

    assert_string_equal(plain, "https://acme.s3.eu-west-1.amazonaws.com/a/b");
    assert_string_equal(dotted, "https://s3.cn-north-1.amazonaws.com.cn/acme.org/a/b");
    assert_string_equal(local, "http://store.test:9000/acme/a%20b");
}

TEST(a_fips_endpoint_gets_the_bucket_in_its_host_name) {
    auto_free char *plain =
        aws_object_url("https://s3-fips.us-east-2.amazonaws.com", "us-east-2", "acme", "a/b");
    auto_free char *dual =
        aws_object_url("https://s3-fips.dualstack.us-gov-west-1.amazonaws.com/", "us-gov-west-1", "acme", "");

    assert_string_equal(plain, "https://acme.s3-fips.us-east-2.amazonaws.com/a/b");
    assert_string_equal(dual, "https://acme.s3-fips.dualstack.us-gov-west-1.amazonaws.com/");
}

TEST(only_ec2s_own_dmi_strings_mean_aws) {
    assert_true(cloud_aws.detect(&(Dmi){ .sys_vendor = "Amazon EC2", .bios_version = "1.0" }));
    assert_true(cloud_aws.detect(&(Dmi){ .sys_vendor = "Xen", .bios_version = "4.11.amazon" }));
    assert_false(cloud_aws.detect(&(Dmi){ .sys_vendor = "Xen", .bios_version = "4.17" }));
    assert_false(cloud_aws.detect(&(Dmi){ .sys_vendor = "Xen", .bios_version = NULL }));
    assert_false(cloud_aws.detect(&(Dmi){ .sys_vendor = "QEMU", .bios_version = "1.16.2" }));
    assert_false(cloud_aws.detect(&(Dmi){ .sys_vendor = NULL, .bios_version = NULL }));
}

TEST(base64_must_be_whole) {
    const char *const broken[] = { "Zm9vY", "Zm9vYg", "Zm9vYg=", "Zg==Zg==", "Z===", "Zm9v!" };
    auto_buffer Buffer out = { 0 };

    assert_true(base64_decode("Zm9v\r\n Yg==\n", 12, &out));
    assert_string_equal(out.data, "foob");
    for (size_t i = 0; i < ELEMENTS(broken); i++)
        assert_false(base64_decode(broken[i], strlen(broken[i]), &out));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(xml_is_found_by_whole_paths),
        cmocka_unit_test(xml_that_is_broken_deep_or_has_a_doctype_is_refused),
        cmocka_unit_test(a_refusal_is_read_in_each_services_shape),
        cmocka_unit_test(only_a_regions_name_can_redirect_a_request),
        cmocka_unit_test(refusals_are_sorted_by_whether_waiting_helps),
        cmocka_unit_test(a_bucket_is_addressed_so_that_the_certificate_fits),
        cmocka_unit_test(a_fips_endpoint_gets_the_bucket_in_its_host_name),
        cmocka_unit_test(only_ec2s_own_dmi_strings_mean_aws),
        cmocka_unit_test(base64_must_be_whole),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
