#include "cloud/aws/reply.h"

#include "cloud/aws/endpoint.h"
#include "io/xml.h"

void aws_reply_clear(AwsReply *reply) {
    http_reply_clear(&reply->http);
    *reply = (AwsReply){ 0 };
}

void aws_reply_interpret(AwsReply *reply) {
    auto_xml Xml *root = NULL;
    Error ignored;

    if (reply->http.status < 300)
        return;
    (void) xml_parse(buffer_text(&reply->http.body), reply->http.body.size, &root, &ignored);

    /* EC2's shape, that of the other query services, and S3's. */
    const Xml *fault = xml_find(root, "Errors/Error") ?: xml_find(root, "Error") ?: root;
    const char *message = xml_text(fault, "Message") ?: "";
    const char *region = http_reply_header(&reply->http, "x-amz-bucket-region") ?: xml_text(fault, "Region");

    STR_COPY(reply->code, xml_text(fault, "Code"));
    STR_FORMAT(reply->message, "%.*s", (int) strcspn(message, "\r\n"), message);
    STR_COPY(reply->region, aws_region_is_valid(region) ? region : "");
}

bool aws_reply_is_throttled(const AwsReply *reply) {
    static const char *const codes[] = { "RequestLimitExceeded", "TooManyRequestsException", "SlowDown" };

    for (size_t i = 0; i < ELEMENTS(codes); i++)
        if (str_eq(reply->code, codes[i]))
            return true;
    return strstr(reply->code, "Throttl") || reply->http.status == 429;
}

AwsOutcome aws_reply_outcome(const AwsReply *reply) {
    /* These mean the same whatever status they come with. */
    static const struct {
        const char *code;
        AwsOutcome outcome;
    } known[] = {
        { "RequestTimeout", AWS_TRANSIENT },
        { "RequestTimeTooSkewed", AWS_TRANSIENT },
        { "PriorRequestNotComplete", AWS_TRANSIENT },
        { "InvalidInstanceID.NotFound", AWS_TRANSIENT }, /* EC2's reads lag behind its launches */
        { "ExpiredToken", AWS_EXPIRED },
        { "RequestExpired", AWS_EXPIRED },
        { "TokenRefreshRequired", AWS_EXPIRED },
        { "InvalidToken", AWS_DENIED },
        { "AccessDenied", AWS_DENIED },
        { "NotImplemented", AWS_INVALID },
    };
    long status = reply->http.status;

    if (status / 100 == 2)
        return AWS_SUCCESS;
    if (aws_reply_is_throttled(reply))
        return AWS_TRANSIENT;
    for (size_t i = 0; i < ELEMENTS(known); i++)
        if (str_eq(reply->code, known[i].code))
            return known[i].outcome;
    if (status == 401 || status == 403)
        return AWS_DENIED;
    if (!reply->code[0] || status / 100 != 4 || status == 408 || status == 409)
        return AWS_TRANSIENT;
    return AWS_INVALID;
}
