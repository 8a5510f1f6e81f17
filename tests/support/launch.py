"""Starting several ranks on loopback, or a command under limits."""

import socket

from support import harness


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def torchrun(*more):
    return ["torchrun", "--master-addr", "127.0.0.1", "--master-port", free_port(), *more]


def limited(*arguments, file_bytes=None, killed=False, memory_bytes=None, setup="pass"):
    """`numhal`, where a write past `file_bytes` fails as on a full disk, or else kills it on the spot."""
    limits = {"CORE": 0, "FSIZE": file_bytes, "DATA": memory_bytes}
    program = [
        "import resource, signal",
        *(f"resource.setrlimit(resource.RLIMIT_{name}, ({n}, {n}))" for name, n in limits.items() if n is not None),
        *["signal.signal(signal.SIGXFSZ, signal.SIG_DFL)"] * killed,
        setup,
        "from numhal.cli.main import main; main()",
    ]
    return harness.run("python", "-B", "-c", "\n".join(program), *arguments)
