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

bool aws_reply_says_expired(const AwsReply *reply) {
    return STR_IN(reply->code, "ExpiredToken", "RequestExpired", "TokenRefreshRequired");
}

CallOutcome aws_reply_outcome(const AwsReply *reply) {
    /* These mean the same whatever status they come with. */
    static const struct {
        const char *code;
        CallOutcome outcome;
    } known[] = {
        { "RequestLimitExceeded", CALL_THROTTLED },
        { "TooManyRequestsException", CALL_THROTTLED },
        { "SlowDown", CALL_THROTTLED },
        { "RequestTimeout", CALL_TRANSIENT },
        { "RequestTimeTooSkewed", CALL_TRANSIENT },
        { "PriorRequestNotComplete", CALL_TRANSIENT },
        { "InvalidInstanceID.NotFound", CALL_TRANSIENT }, /* EC2's reads lag behind its launches */
        { "InvalidToken", CALL_DENIED },
        { "AccessDenied", CALL_DENIED },
        { "NotImplemented", CALL_INVALID },
    };
    long status = reply->http.status;

    if (status / 100 == 2)
        return CALL_SUCCESS;
    if (status == 429 || strstr(reply->code, "Throttl"))
        return CALL_THROTTLED;
    for (size_t i = 0; i < ELEMENTS(known); i++)
        if (str_eq(reply->code, known[i].code))
            return known[i].outcome;

    /* A refusal without a code may be a proxy's, or cut short. */
    if (!reply->code[0] || aws_reply_says_expired(reply) || status / 100 != 4 || status == 408 ||
        status == 409)
        return CALL_TRANSIENT;
    return status == 401 || status == 403 ? CALL_DENIED : CALL_INVALID;
}
