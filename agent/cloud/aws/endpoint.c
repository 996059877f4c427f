#include "cloud/aws/endpoint.h"

#include "base/encoding.h"
#include "base/files.h"

bool aws_region_is_valid(const char *region) {
    return region && str_only(region, LETTERS DIGITS "-_") && strlen(region) <= 63;
}

static const char *domain_of(const char *region) {
    static const struct {
        const char *prefix, *domain;
    } partitions[] = {
        { "cn-", "amazonaws.com.cn" },   { "eusc-", "amazonaws.eu" },      { "us-iso-", "c2s.ic.gov" },
        { "us-isob-", "sc2s.sgov.gov" }, { "eu-isoe-", "cloud.adc-e.uk" }, { "us-isof-", "csp.hci.ic.gov" },
    };

    for (size_t i = 0; i < ELEMENTS(partitions); i++)
        if (str_after(region, partitions[i].prefix))
            return partitions[i].domain;
    return "amazonaws.com";
}

char *aws_service_url(const char *base, const char *service, const char *region) {
    return base ? path_join(base, "") : str_printf("https://%s.%s.%s/", service, region, domain_of(region));
}

char *aws_object_url(const char *base, const char *region, const char *bucket, const char *key) {
    auto_free char *path = percent_encode(key, "/");

    /* A bucket name with a dot does not fit the wildcard certificate. */
    if (!base && !strchr(bucket, '.'))
        return str_printf("https://%s.s3.%s.%s/%s", bucket, region, domain_of(region), path);

    auto_free char *service = aws_service_url(base, "s3", region);

    /* AWS's FIPS endpoints take a bucket only in the host name. */
    const char *host = str_after(service, "https://");
    if (host && str_after(host, "s3-fips.") && !strchr(bucket, '.'))
        return str_printf("https://%s.%s%s", bucket, host, path);
    return str_printf("%s%s/%s", service, bucket, path);
}
