/* aws-driver: says where a request would go and how it would be signed. It sends nothing. */
#include "driver.h"

#include "cloud/aws/endpoint.h"
#include "cloud/aws/sigv4.h"

static void answer(UNUSED void *context, json_object *request, json_object *reply) {
    const char *base = json_get_string(request, "base"), *region = json_get_string(request, "region");
    const char *service = json_get_string(request, "service"), *bucket = json_get_string(request, "bucket");
    const char *body = json_get_string(request, "body") ?: "";
    auto_free char *url = bucket ? aws_object_url(base, region, bucket, json_get_string(request, "key"))
                                 : aws_service_url(base, service, region);
    CLEANUP(aws_credentials_clear)
    AwsCredentials credentials = {
        .access_key = str_dup(json_get_string(request, "access_key") ?: ""),
        .secret_key = str_dup(json_get_string(request, "secret_key") ?: ""),
        .token = str_dup(json_get_string(request, "token")),
    };
    const Sigv4Request to_sign = {
        .method = json_get_string(request, "method") ?: "GET",
        .url = url,
        .body = body,
        .body_size = strlen(body),
        .region = region,
        .service = service,
        .time = (time_t) json_get_u64(request, "time"),
    };
    auto_strlist StrList headers = { 0 };

    JSON_FOR_EACH (header, json_get_array(request, "headers"))
        strlist_add(&headers, json_as_string(header));
    sigv4_sign(&to_sign, &credentials, &headers);
    json_set_string(reply, "url", url);
    json_set(reply, "headers", json_from_strlist(&headers));
}

int main(void) {
    return driver_serve(answer, NULL);
}
