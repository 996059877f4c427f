#include "cloud/aws/client.h"

#include "base/encoding.h"
#include "base/log.h"
#include "base/memory.h"
#include "cloud/aws/config.h"
#include "cloud/aws/endpoint.h"
#include "cloud/aws/sigv4.h"

/* A new role or policy takes some seconds to reach every AWS service. */
#define DENIAL_PATIENCE MINUTE

/* The strictest services allow five minutes. */
enum {
    SKEW_TOLERATED_SECONDS = 4 * 60
};

struct Aws {
    const Config *config;
    Http *http;
    Imds imds;
    bool on_ec2;
    Node instance; /* its id and its region, once they are known */
    AwsCredentials credentials;
    time_t skew; /* AWS's clock less ours */
    Throttle throttle;
};

Aws *aws_new(const Config *config, const Node *node) {
    Aws *aws = NEW(Aws);

    *aws = (Aws){
        .config = config,
        .http = http_new(),
        .imds = { config },
        .throttle = { 100 * MSEC, DENIAL_PATIENCE },
        .on_ec2 = str_eq(node->platform, "aws"),
    };
    aws->instance.region = aws->on_ec2 ? str_dup(node->region) : NULL;
    aws->instance.id = aws->on_ec2 && !config->node.id ? str_dup(node->id) : NULL;
    return aws;
}

void aws_free(Aws *aws) {
    if (!aws)
        return;
    http_free(aws->http);
    imds_clear(&aws->imds);
    aws_credentials_clear(&aws->credentials);
    node_clear(&aws->instance);
    throttle_clear(&aws->throttle);
    free(aws);
}

Imds *aws_imds(Aws *aws) {
    return aws->on_ec2 ? &aws->imds : NULL;
}

static int region_from_environment(char **ret, Error *err) {
    const char *variable = str_empty(getenv("AWS_REGION")) ? "AWS_DEFAULT_REGION" : "AWS_REGION";
    const char *region = str_empty(getenv(variable)) ? "us-east-1" : getenv(variable);

    if (!aws_region_is_valid(region))
        return error_permanent(err, -EINVAL, "%s is not a region's name, such as eu-west-1", variable);
    *ret = str_dup(region);
    return 0;
}

int aws_region(Aws *aws, const char **ret, Error *err) {
    auto_node Node found = { 0 };
    int r = 0;

    if (!aws->instance.region) {
        r = aws->on_ec2 ? imds_identify(&aws->imds, &found, err)
                        : region_from_environment(&found.region, err);
        aws->instance.region = TAKE(found.region);
    }
    *ret = aws->instance.region;
    return r;
}

int aws_instance_id(Aws *aws, const char **ret, Error *err) {
    auto_node Node found = { 0 };

    if (!aws->on_ec2)
        return error_permanent(err, -ENODATA, "this machine is not an EC2 instance");

    int r = aws->instance.id ? 0 : imds_identify(&aws->imds, &found, err);
    *ret = aws->instance.id = aws->instance.id ?: TAKE(found.id);
    return r;
}

static int sign_and_send(Aws *aws, const AwsRequest *request, AwsReply *reply, Error *err) {
    auto_free char *service = str_ndup(request->action, strcspn(request->action, ":"));
    auto_strlist StrList headers = { 0 };
    auto_free char *file_hash = NULL;
    HttpRequest http = request->http;

    aws_reply_clear(reply);
    int r = http.body_file ? sha256_hex_of_file(*http.body_file, &file_hash, err) : 0;
    if (r >= 0)
        r = aws_credentials_update(&aws->credentials, aws_imds(aws), str_eq(service, "s3"), err);
    if (r < 0)
        return r;

    strlist_extend(&headers, http.headers);
    const Sigv4Request to_sign = {
        .method = http.method,
        .url = http.url,
        .body = http.body,
        .body_size = http.body_size,
        .body_hash = file_hash,
        .region = request->region,
        .service = service,
        .time = time(NULL) + aws->skew,
    };
    sigv4_sign(&to_sign, &aws->credentials, &headers);

    http.headers = &headers;
    http.allow_proxy = true;
    r = http_send(aws->http, &http, &reply->http, err);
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
    const AwsConfig *endpoints = aws_config(aws->config);
    const struct {
        const char *name, *version, *base;
    } services[] = {
        { "autoscaling", "2011-01-01", endpoints->autoscaling },
        { "cloudformation", "2010-05-15", endpoints->cloudformation },
        { "ec2", "2016-11-15", endpoints->ec2 },
    }, *service = services;
    auto_buffer Buffer form = { 0 };
    const char *region = NULL;

    int r = aws_region(aws, &region, err);
    if (r < 0)
        return r;

    while (service < services + ELEMENTS(services) - 1 && !str_after(query->action, service->name))
        service++;
    buffer_printf(&form, "Action=%s&Version=%s", query->action + strlen(service->name) + 1, service->version);
    for (size_t i = 0; i + 1 < query->parameters->count && query->parameters->items[i]; i += 2) {
        auto_free char *value = percent_encode(query->parameters->items[i + 1], "");
        buffer_printf(&form, "&%s=%s", query->parameters->items[i], value);
    }

    auto_free char *url = aws_service_url(service->base, service->name, region);
    const HttpRequest http = {
        .method = "POST",
        .url = url,
        .headers = STRLIST("Content-Type: application/x-www-form-urlencoded; charset=utf-8"),
        .body = form.data,
        .body_size = form.size,
        .reply_limit = query->reply_limit,
    };
    return aws_send(aws, &(AwsRequest){ query->action, query->resource, region, http }, reply, err);
}
