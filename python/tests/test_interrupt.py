"""Long calls release the GIL and stop on Ctrl-C."""

import signal
import socket
import threading

import pytest

import lance_nd
from casts import cast, create, names, noise


def test_ctrl_c_stops_a_call_that_waits_for_a_silent_server(s3):
    def accept_then_interrupt():
        # This thread runs only if the waiting call has released the GIL.
        connections.append(server.accept()[0])
        signal.raise_signal(signal.SIGINT)

    connections = []
    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=accept_then_interrupt).start()
        endpoint = "http://{}:{}".format(*server.getsockname())
        with pytest.raises(KeyboardInterrupt):
            lance_nd.open(s3.uri, {**s3.options, "aws_endpoint": endpoint})
    connections[0].close()


def test_ctrl_c_in_a_write_leaves_the_table_whole(uri):
    create(uri, cast("a"))
    with (
        pytest.raises(KeyboardInterrupt),
        lance_nd.append(uri, target_fragment_bytes=1 << 20) as writer,
    ):
        writer.write(noise("b", 4 << 20))
        threading.Timer(0.02, signal.raise_signal, [signal.SIGINT]).start()
        while True:
            writer.write(noise("c", 4 << 20))
    table = lance_nd.open(uri)
    assert (table.version, names(table), table.verify()["datasets"]) == (1, ["a"], 1)
