"""Commands for Debian's Redis, on a socket of its own."""

from pathlib import Path

from tests.support.processes import Argument


class Redis:
    def __init__(self, folder: Path):
        # One binary is the server and its tools, by the name that it is called by.
        program = folder / "redis-server"
        program.symlink_to("/usr/bin/redis-check-rdb")
        socket = folder / "redis.sock"
        self.server: list[Argument] = [
            program, "--port", 0, "--unixsocket", socket, "--save", "", "--dir", folder,
        ]
        self.client: list[Argument] = ["redis-cli", "-s", socket]
        self.load: list[Argument] = [
            "redis-benchmark", "-s", socket, "-q", "-P", 64, "-r", 9999, "-t", "set,get,lpush,zadd",
        ]
