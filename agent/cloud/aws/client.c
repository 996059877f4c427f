#include "cloud/aws/client.h"

#include "base/encoding.h"
#include "base/log.h"
#include "base/memory.h"
#include "cloud/aws/endpoint.h"
#include "cloud/aws/sigv4.h"

/* A new role or policy takes some seconds to reach every AWS service. */
#define DENIAL_PATIENCE MINUTE

/* The strictest services allow five minutes. */
enum {
    SKEW_TOLERATED_SECONDS = 4 * 60
};

struct Aws {
    Http *http;
    Imds imds;
    bool on_ec2;
    char *region, *instance_id;
    AwsCredentials credentials;
    time_t skew; /* AWS's clock less ours */
    Throttle throttle;
};

Aws *aws_new(const Config *config, const Node *node) {
    Aws *aws = NEW(Aws);

    *aws = (Aws){
        .http = http_new(),
        .imds = imds_make(config),
        .throttle = { 100 * MSEC, DENIAL_PATIENCE },
        .on_ec2 = str_eq(node->platform, "aws"),
    };
    aws->region = aws->on_ec2 ? str_dup(node->region) : NULL;
    aws->instance_id = aws->on_ec2 && !config->node.id ? str_dup(node->id) : NULL;
    return aws;
}

void aws_free(Aws *aws) {
    if (!aws)
        return;
    http_free(aws->http);
    imds_clear(&aws->imds);
    aws_credentials_clear(&aws->credentials);
    free(aws->region);
    free(aws->instance_id);
    throttle_clear(&aws->throttle);
    free(aws);
}

Imds *aws_imds(Aws *aws) {
    return aws->on_ec2 ? &aws->imds : NULL;
}

static int find_region(Aws *aws, Error *err) {
    static const char *const variables[] = { "AWS_REGION", "AWS_DEFAULT_REGION" };

    if (aws->on_ec2) {
        auto_node Node instance = { 0 };
        int r = imds_identify(&aws->imds, &instance, err);
        aws->region = TAKE(instance.region);
        return r;
    }
    for (size_t i = 0; i < ELEMENTS(variables); i++) {
        const char *region = getenv(variables[i]);
        if (str_empty(region))
            continue;
        if (!aws_region_is_valid(region))
            return error_permanent(err, -EINVAL, "%s is not a region's name, such as eu-west-1",
                                   variables[i]);
        aws->region = str_dup(region);
        return 0;
    }
    aws->region = str_dup("us-east-1");
    return 0;
}

int aws_region(Aws *aws, const char **ret, Error *err) {
    int r = aws->region ? 0 : find_region(aws, err);

    *ret = aws->region;
    return r;
}

int aws_instance_id(Aws *aws, const char **ret, Error *err) {
    auto_node Node instance = { 0 };

    if (!aws->on_ec2)
        return error_permanent(err, -ENODATA, "this machine is not an EC2 instance");
    if (!aws->instance_id) {
        int r = imds_identify(&aws->imds, &instance, err);
        if (r < 0)
            return r;
        aws->instance_id = TAKE(instance.id);
    }
    *ret = aws->instance_id;
    return 0;
}

static char *service_of(const char *action) {
    return str_ndup(action, strcspn(action, ":"));
}

static int sign_and_send(Aws *aws, const AwsRequest *request, AwsReply *reply, Error *err) {
    auto_free char *service = service_of(request->action);
    auto_strlist StrList headers = { 0 };
    auto_free char *file_hash = NULL;

    aws_reply_clear(reply);
    int r = request->body_file ? sha256_hex_of_file(*request->body_file, &file_hash, err) : 0;
    if (r >= 0)
        r = aws_credentials_update(&aws->credentials, aws_imds(aws), str_eq(service, "s3"), err);
    if (r < 0)
        return r;

    strlist_extend(&headers, request->headers);
    const Sigv4Request to_sign = {
        .method = request->method,
        .url = request->url,
        .body = request->body,
        .body_size = request->body_size,
        .body_hash = file_hash,
        .region = request->region,
        .service = service,
        .time = time(NULL) + aws->skew,
    };
    sigv4_sign(&to_sign, &aws->credentials, &headers);

    const HttpRequest to_send = {
        .method = request->method,
        .url = request->url,
        .headers = &headers,
        .body = request->body,
        .body_size = request->body_size,
        .reply_limit = request->reply_limit,
        .allow_proxy = true,
        .timeout = request->timeout,
        .body_file = request->body_file,
        .sink = request->sink,
        .sink_context = request->sink_context,
    };
    r = http_send(aws->http, &to_send, &reply->http, err);
    if (r >= 0)
        aws_reply_interpret(reply);
    return r;
}

/* Each service has its own code for a wrong clock, so go by the date on the refusal. */
static bool correct_clock(Aws *aws, const AwsReply *reply) {
    const char *date = http_reply_header(&reply->http, "Date");
    struct tm parsed = { 0 };

    if (reply->http.status < 400 || reply->http.status > 403 || !date || !strptime(date, DATE_HTTP, &parsed))
        return false;

    time_t skew = timegm(&parsed) - time(NULL);
    if (llabs(skew - aws->skew) <= SKEW_TOLERATED_SECONDS)
        return false;
    log_warning("this machine's clock differs from AWS's by %s; signing with theirs",
                duration_text((Usec) llabs(skew) * SECOND).text);
    aws->skew = skew;
    return true;
}

int aws_send(Aws *aws, const AwsRequest *request, AwsReply *reply, Error *err) {
    aws_reply_clear(reply);
    int r = throttle_admit(&aws->throttle, request->action, err);
    if (r < 0)
        return r;

    r = sign_and_send(aws, request, reply, err);
    if (r >= 0 && correct_clock(aws, reply))
        r = sign_and_send(aws, request, reply, err);
    if (r >= 0 && aws_reply_says_expired(reply)) {
        aws->credentials.refresh_at = 0;
        r = sign_and_send(aws, request, reply, err);
    }
    if (r < 0)
        return error_wrap(err, r, "%s on %s", request->action, request->resource);

    CallOutcome outcome = aws_reply_outcome(reply);
    if (outcome == CALL_DENIED) /* the role may have been replaced */
        aws->credentials.refresh_at = MIN(aws->credentials.refresh_at, clock_now() + DENIAL_PATIENCE / 4);
    if (reply->code[0])
        error_write(err, false, "%s on %s: %s: %s", request->action, request->resource, reply->code,
                    reply->message);
    else if (outcome != CALL_SUCCESS)
        error_write(err, false, "%s on %s: HTTP %ld", request->action, request->resource, reply->http.status);
    return throttle_record(&aws->throttle, request->action, request->resource, &reply->http, outcome, err);
}

int aws_query(Aws *aws, const AwsQuery *query, AwsReply *reply, Error *err) {
    auto_free char *service = service_of(query->action);
    auto_strlist StrList headers = { 0 };
    auto_buffer Buffer form = { 0 };
    const char *region = NULL;

    int r = aws_region(aws, &region, err);
    if (r < 0)
        return r;

    buffer_printf(&form, "Action=%s&Version=%s", query->action + strlen(service) + 1, query->version);
    for (const char *const *pair = query->parameters; *pair; pair += 2) {
        auto_free char *value = percent_encode(pair[1], "");
        buffer_printf(&form, "&%s=%s", pair[0], value);
    }
    strlist_add(&headers, "Content-Type: application/x-www-form-urlencoded; charset=utf-8");

    auto_free char *url = aws_service_url(query->base, service, region);
    const AwsRequest request = {
        .action = query->action,
        .resource = query->resource,
        .region = region,
        .method = "POST",
        .url = url,
        .headers = &headers,
        .body = form.data,
        .body_size = form.size,
        .reply_limit = query->reply_limit,
    };
    return aws_send(aws, &request, reply, err);
}
