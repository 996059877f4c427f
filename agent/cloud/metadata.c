#include "cloud/metadata.h"

int metadata_send(const HttpRequest *request, bool twice, HttpReply *reply, Error *err) {
    auto_reply HttpReply again = { 0 };

    int r = http_send(NULL, request, reply, err);
    if (r >= 0 && twice && reply->status == 200 && (r = http_send(NULL, request, &again, err)) >= 0 &&
        (again.status != 200 || again.body.size != reply->body.size ||
         memcmp(buffer_text(&again.body), buffer_text(&reply->body), again.body.size) != 0))
        r = error_set(err, -EIO, "two replies to one request differ");
    return r < 0 ? error_wrap(err, r, "metadata service") : 0;
}
