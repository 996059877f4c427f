#include "engine/etcd/root.h"

#include <endian.h>

#include "engine/etcd/tls.h"

/* Of etcd's SnapshotResponse. */
enum {
    FIELD_REMAINING = 2,
    FIELD_BLOB = 3
};

/* etcd sends 32 KiB at a time. */
#define MESSAGE_SIZE_MAX MIB

/* What precedes each message in gRPC. */
typedef struct __attribute__((packed)) FrameHead {
    uint8_t compressed;
    uint32_t size; /* big-endian */
} FrameHead;

typedef struct Download {
    PieceTaker take;
    void *context;
    Buffer pending;
} Download;

/* From etcd's rpc.proto. */
static const FieldName header_fields[] = {
    { 1, "cluster_id" }, { 2, "member_id" }, { 3, "revision" }, { 0 }
};
static const FieldName status_fields[] = {
    { 1, "header", header_fields },
    { 3, "dbSize" },
    { 4, "leader" },
    { 8, "errors", .repeats = true },
    { 9, "dbSizeInUse" },
    { 10, "isLearner", .is_flag = true },
    { 0 },
};
static const FieldName member_fields[] = {
    { 1, "ID" },
    { 2, "name" },
    { 3, "peerURLs", .repeats = true },
    { 4, "clientURLs", .repeats = true },
    { 5, "isLearner", .is_flag = true },
    { 0 },
};
static const FieldName list_fields[] = { { 1, "header", header_fields },
                                         { 2, "members", member_fields, .repeats = true },
                                         { 0 } };

const RootQuery etcd_status_query = { "Maintenance/Status", status_fields };
const RootQuery etcd_members_query = { "Cluster/MemberList", list_fields };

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

/* `request` brings the time limit, and the sink if the reply is a stream. */
static int call(Etcd *etcd, const Endpoint *voter, const char *method, const Buffer *message,
                HttpRequest request, HttpReply *reply, Error *err) {
    auto_certificate_files CertificateFiles files = { 0 };
    auto_free char *origin = etcd_url(etcd, voter->address, voter->client_port);
    auto_free char *url = str_printf("%s/etcdserverpb.%s", origin, method);
    auto_strlist StrList headers = { 0 };
    auto_buffer Buffer frame = { 0 };

    int r = etcd_ensure_root_certificate(etcd, &files, err);
    if (r < 0)
        return r;

    const HttpTls tls = { files.ca, files.certificate, files.key };
    buffer_add(&frame, &(FrameHead){ .size = htobe32((uint32_t) message->size) }, sizeof(FrameHead));
    buffer_add(&frame, buffer_text(message), message->size);
    strlist_split(&headers, "Content-Type: application/grpc,TE: trailers", ",");
    if (!str_eq(method, etcd_status_query.method))
        strlist_add(&headers, "hasleader: true");
    request.method = "POST";
    request.url = url;
    request.headers = &headers;
    request.body = frame.data;
    request.body_size = frame.size;
    request.http2 = true;
    request.tls = &tls;
    r = http_send(NULL, &request, reply, err);
    if (r < 0)
        return r;

    const char *status = http_reply_header(reply, "grpc-status");
    const char *refusal = http_reply_header(reply, "grpc-message") ?: "an error without a message";
    if (!status)
        return error_set(err, -EBADMSG, "%s did not answer in gRPC; has this libcurl no HTTP/2?", origin);
    return str_eq(status, "0") ? 0 : error_set(err, -EREMOTE, "%s", refusal);
}

/* Each of these requests numbers the fields that it has from 1, in this order. */
int etcd_change_as_root(Etcd *etcd, const Endpoint *voter, const MemberChange *change, Error *err) {
    auto_free char *url = etcd_url(etcd, etcd->base.self.address, etcd->base.self.peer_port);
    auto_buffer Buffer message = { 0 };
    auto_reply HttpReply reply = { 0 };
    unsigned field = 0;

    if (change->member_id)
        add_field(&message, ++field, WIRE_NUMBER, strtoull(change->member_id, NULL, 16));
    if (change->with_own_url) {
        add_field(&message, ++field, WIRE_BYTES, strlen(url));
        buffer_add_text(&message, url);
    }
    if (change->as_learner)
        add_field(&message, ++field, WIRE_NUMBER, true);
    return call(etcd, voter, change->method, &message, (HttpRequest){ .timeout = ETCD_CALL_TIMEOUT }, &reply,
                err);
}

int etcd_order_as_root(Etcd *etcd, const char *method, const uint64_t *fields, unsigned count, Usec timeout,
                       Error *err) {
    auto_buffer Buffer message = { 0 };
    auto_reply HttpReply reply = { 0 };

    for (unsigned i = 0; i < count; i++)
        add_field(&message, i + 1, WIRE_NUMBER, fields[i]);
    return call(etcd, &etcd->base.self, method, &message, (HttpRequest){ .timeout = timeout }, &reply, err);
}

int etcd_query_as_root(Etcd *etcd, const Endpoint *member, const RootQuery *query, json_object **ret,
                       Error *err) {
    auto_json json_object *answer = json_new_object();
    auto_reply HttpReply reply = { 0 };
    Span head;

    int r = call(etcd, member, query->method, &(Buffer){ 0 }, (HttpRequest){ .timeout = ETCD_CALL_TIMEOUT },
                 &reply, err);
    if (r < 0)
        return r;

    Span body = { (const uint8_t *) buffer_text(&reply.body), reply.body.size };
    if (!span_take(&body, sizeof(FrameHead), &head) || !message_to_json(body, query->fields, answer))
        return error_set(err, -EBADMSG, "%s sent an answer that makes no sense", member->address);
    *ret = TAKE(answer);
    return 0;
}

static int take_message(Download *download, const char *bytes, size_t size, Error *err) {
    Message message;

    if (!message_parse((Span){ (const uint8_t *) bytes, size }, &message))
        return error_set(err, -EBADMSG, "etcd sent a piece that makes no sense");

    const Span blob = message.spans[FIELD_BLOB];
    const SnapshotPiece piece = { (const char *) blob.bytes, blob.size, message.numbers[FIELD_REMAINING] };
    return download->take(download->context, &piece, err);
}

static int take_frames(void *context, const char *bytes, size_t size, Error *err) {
    Download *download = context;
    Buffer *pending = &download->pending;

    buffer_add(pending, bytes, size);
    while (pending->size >= sizeof(FrameHead)) {
        const FrameHead *head = (const FrameHead *) pending->data;
        if (head->compressed || be32toh(head->size) > MESSAGE_SIZE_MAX)
            return error_set(err, -EBADMSG, "etcd sent a piece that is compressed, or over 1 MiB");

        size_t whole = sizeof(FrameHead) + be32toh(head->size);
        if (pending->size < whole)
            break;
        int r = take_message(download, pending->data + sizeof(FrameHead), whole - sizeof(FrameHead), err);
        if (r < 0)
            return r;
        pending->size -= whole;
        memmove(pending->data, pending->data + whole, pending->size + 1);
    }
    return 0;
}

int etcd_snapshot_as_root(Etcd *etcd, PieceTaker take, void *context, Error *err) {
    auto_reply HttpReply reply = { 0 };
    Download download = { take, context };

    int r =
        call(etcd, &etcd->base.self, "Maintenance/Snapshot", &(Buffer){ 0 },
             (HttpRequest){ .timeout = MINUTE, .sink = take_frames, .sink_context = &download }, &reply, err);
    buffer_clear(&download.pending);
    return r;
}
