#include "cluster/etcd/root.h"

#include <endian.h>

#include "cluster/etcd/api.h"
#include "cluster/etcd/tls.h"

/* Protocol Buffers' wire types. */
enum {
    WIRE_NUMBER = 0,
    WIRE_BYTES = 2
};

static void add_varint(Buffer *message, uint64_t number) {
    do {
        uint8_t byte = (number & 0x7f) | (number > 0x7f ? 0x80 : 0);
        buffer_add(message, &byte, 1);
        number >>= 7;
    } while (number > 0);
}

static void add_field(Buffer *message, unsigned field, unsigned type, uint64_t value_or_size) {
    add_varint(message, field << 3 | type);
    add_varint(message, value_or_size);
}

/* Each of these requests numbers the fields that it has from 1, in this order. */
static void encode(const Etcd *etcd, const MemberChange *change, Buffer *frame) {
    auto_free char *url = etcd_url(etcd, etcd->base.self.address, etcd->base.self.peer_port);
    auto_buffer Buffer message = { 0 };
    unsigned field = 0;

    if (change->member_id)
        add_field(&message, ++field, WIRE_NUMBER, strtoull(change->member_id, NULL, 16));
    if (change->with_own_url) {
        add_field(&message, ++field, WIRE_BYTES, strlen(url));
        buffer_add_text(&message, url);
    }
    if (change->as_learner)
        add_field(&message, ++field, WIRE_NUMBER, true);

    const uint8_t compressed = false;
    uint32_t size = htobe32((uint32_t) message.size);
    buffer_add(frame, &compressed, sizeof(compressed));
    buffer_add(frame, &size, sizeof(size));
    buffer_add(frame, message.data, message.size);
}

int etcd_change_as_root(Etcd *etcd, const Endpoint *voter, const MemberChange *change, Error *err) {
    auto_certificate_files CertificateFiles files = { 0 };
    auto_free char *origin = etcd_url(etcd, voter->address, voter->client_port);
    auto_free char *url = str_printf("%s/etcdserverpb.%s", origin, change->method);
    auto_strlist StrList headers = { 0 };
    auto_buffer Buffer frame = { 0 };
    auto_reply HttpReply reply = { 0 };

    int r = etcd_ensure_root_certificate(etcd, &files, err);
    if (r < 0)
        return r;

    encode(etcd, change, &frame);
    strlist_split(&headers, "Content-Type: application/grpc,TE: trailers,hasleader: true", ",");
    r = http_send(NULL,
                  &(HttpRequest){
                      .method = "POST",
                      .url = url,
                      .headers = &headers,
                      .body = frame.data,
                      .body_size = frame.size,
                      .timeout = ETCD_CALL_TIMEOUT,
                      .http2 = true,
                      .tls = &(HttpTls){ files.ca, files.certificate, files.key },
                  },
                  &reply, err);
    if (r < 0)
        return r;

    const char *status = http_reply_header(&reply, "grpc-status");
    const char *message = http_reply_header(&reply, "grpc-message") ?: "an error without words";
    if (!status)
        return error_set(err, -EBADMSG, "%s did not answer in gRPC; has this libcurl no HTTP/2?", origin);
    return str_eq(status, "0") ? 0 : etcd_refusal(origin, message, err);
}
