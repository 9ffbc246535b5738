"""A loopback relay in front of one of the tests' servers, which can fail the way a network does."""

import contextlib
import socket
import threading


class Proxy:
    """`on_request` and `on_reply` see each piece of a connection's traffic, and return true to cut it there.

    One that returns bytes has those sent instead.
    """

    def __init__(self, port, on_request=None, on_reply=None):
        self.server_port, self.hooks = port, (on_request, on_reply)
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]

    def __enter__(self):
        threading.Thread(target=self.accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        with contextlib.suppress(OSError):
            self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self.listener.accept()
                server = socket.create_connection(("127.0.0.1", self.server_port))
                state = {}
                for ends, hook in zip([(client, server), (server, client)], self.hooks, strict=True):
                    ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=relay, args=(*ends, hook, state), daemon=True).start()


def relay(source, sink, hook, state):
    with contextlib.suppress(OSError):
        while (data := source.recv(1 << 16)) and (verdict := hook and hook(data, state)) is not True:
            sink.sendall(verdict or data)
    for end in (source, sink):
        with contextlib.suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)
    source.close()
