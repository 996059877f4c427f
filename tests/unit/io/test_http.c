#include "unit.h"

#include <netinet/in.h>
#include <pthread.h>
#include <stdio.h>

#include "io/http.h"

static int listen_on_loopback(char **ret_url) {
    struct sockaddr_in address = { .sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

    assert_int_equal(bind(fd, (struct sockaddr *) &address, sizeof(address)), 0);
    assert_int_equal(listen(fd, 8), 0);
    assert_int_equal(getsockname(fd, (struct sockaddr *) &address, &(socklen_t){ sizeof(address) }), 0);
    *ret_url = str_printf("http://127.0.0.1:%d/", ntohs(address.sin_port));
    return fd;
}

/* Answers nobody until both have asked, so requests in turn would time out. */
static void *answer_two_together(void *listener) {
    int clients[2];

    for (size_t i = 0; i < ELEMENTS(clients); i++)
        clients[i] = accept(*(int *) listener, NULL, NULL);
    for (size_t i = 0; i < ELEMENTS(clients); i++) {
        char request[1024] = "";
        (void) !read(clients[i], request, sizeof(request) - 1);
        (void) dprintf(clients[i], "HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\n%.3s", request);
        close_fd(&clients[i]);
    }
    return NULL;
}

TEST(requests_run_side_by_side_and_each_has_its_own_result) {
    auto_free char *url = NULL;
    auto_free char *silent_url = NULL;
    auto_fd int listener = listen_on_loopback(&url);
    int silent = listen_on_loopback(&silent_url);
    HttpExchange exchanges[] = { { { .url = url } },
                                 { { .url = silent_url, .timeout = 50 * MSEC } },
                                 { { .url = url, .method = "PUT" } } };
    pthread_t server;

    assert_int_equal(pthread_create(&server, NULL, answer_two_together, &listener), 0);
    http_send_all(NULL, exchanges, ELEMENTS(exchanges));
    assert_int_equal(pthread_join(server, NULL), 0);
    assert_string_equal(buffer_text(&exchanges[0].reply.body), "GET");
    assert_int_equal(exchanges[1].result, -ETIMEDOUT);
    assert_string_equal(buffer_text(&exchanges[2].reply.body), "PUT");
    close_fd(&silent);
    for (size_t i = 0; i < ELEMENTS(exchanges); i++)
        http_reply_clear(&exchanges[i].reply);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(requests_run_side_by_side_and_each_has_its_own_result),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
