"""Starting several ranks on loopback."""

import socket


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def torchrun(*more):
    return ["torchrun", "--master-addr", "127.0.0.1", "--master-port", free_port(), *more]
