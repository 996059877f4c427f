"""A client of etcd that has all the endpoints, and writes every 10 ms."""

import contextlib
import http.client
import threading
import time

TIMEOUT = 1
UNAVAILABLE = 503
SHUTTING_DOWN = (b"server stopped", b"context canceled", b"is closing")


class Writer:
    """It keeps its connection, and goes to the next endpoint when a member is unavailable or takes over a second."""

    def __init__(self, context, endpoints):
        self.context, self.endpoints = context, endpoints
        self.longest_stall, self.failures = 0, []
        self.stop, self.thread = threading.Event(), threading.Thread(target=self._run)

    def __enter__(self):
        self.thread.start()
        return self

    def __exit__(self, *_):
        self.stop.set()
        self.thread.join()

    def _put(self, link):
        try:
            link.request("POST", "/v3/kv/put", '{"key":"YQ=="}')
            reply = link.getresponse()
            text = reply.read()
        except (OSError, http.client.HTTPException):
            return False
        if reply.status not in (200, UNAVAILABLE) and not any(words in text for words in SHUTTING_DOWN):
            self.failures.append(text)
        return reply.status == 200

    def _run(self):
        last, turn = time.monotonic(), 0
        while not self.stop.is_set():
            addresses = self.endpoints()
            link = http.client.HTTPSConnection(addresses[turn % len(addresses)], 2379, timeout=TIMEOUT,
                                               context=self.context)
            with contextlib.closing(link):
                while self._put(link):
                    self.longest_stall = max(self.longest_stall, time.monotonic() - last)
                    if self.stop.wait(0.01):
                        return
                    last = time.monotonic()
            turn += 1
        self.longest_stall = max(self.longest_stall, time.monotonic() - last)
