# SPDX-License-Identifier: BSD-2-Clause
"""A connection to a server of servers.sh or postgres.sh. A request that fails raises an error."""
import http.client
import socket
import ssl
from typing import Callable, NamedTuple


class Connection(NamedTuple):
    ask: Callable[[str], object]
    close: Callable[[], None]


def redis(port: str) -> Connection:
    """Lines are a pipeline. Their words are split at tabs if there are any, and otherwise at spaces."""
    connection = socket.create_connection(("127.0.0.1", int(port)))
    replies = connection.makefile("rb")

    def read_reply() -> None:
        line = replies.readline()
        assert line and not line.startswith(b"-"), line
        if line.startswith(b"$") and int(line[1:]) >= 0:
            replies.read(int(line[1:]) + 2)
        elif line.startswith(b"*"):
            for _ in range(int(line[1:])):
                read_reply()

    def encode(command: str) -> str:
        words = command.split("\t" if "\t" in command else " ")
        return "\r\n".join([f"*{len(words)}", *(f"${len(word)}\r\n{word}" for word in words), ""])

    def ask(lines: str) -> None:
        commands = lines.splitlines()
        connection.sendall("".join(map(encode, commands)).encode())
        for _ in commands:
            read_reply()

    def close() -> None:
        replies.close()
        connection.close()

    return Connection(ask, close)


def memcached(port: str) -> Connection:
    """It takes "get KEY..." and "set KEY BYTES"."""
    connection = socket.create_connection(("127.0.0.1", int(port)))
    replies = connection.makefile("rb")

    def ask(command: str) -> None:
        verb, key, *rest = command.split()
        if verb == "set":
            command = f"set {key} 0 0 {rest[0]}\r\n{'x' * int(rest[0])}"
        connection.sendall(f"{command}\r\n".encode())
        while (line := replies.readline()).startswith(b"VALUE"):
            replies.read(int(line.split()[3]) + 2)
        assert line in (b"END\r\n", b"STORED\r\n"), line

    def close() -> None:
        replies.close()
        connection.close()

    return Connection(ask, close)


def web(connection: http.client.HTTPConnection) -> Connection:
    def ask(path: str) -> None:
        connection.request("GET", path, headers={"Accept-Encoding": "gzip"})
        reply = connection.getresponse()
        assert reply.read() and reply.status == 200, (path, reply.status)

    return Connection(ask, connection.close)


def plain_web(port: str) -> Connection:
    return web(http.client.HTTPConnection("127.0.0.1", int(port)))


def secure_web(port: str) -> Connection:
    """The server has signed its own certificate."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    return web(http.client.HTTPSConnection("127.0.0.1", int(port), context=context))


def mysql(port: str) -> Connection:
    import pymysql

    connection = pymysql.connect(host="127.0.0.1", port=int(port), autocommit=None)
    return Connection(connection.cursor().execute, connection.close)


def postgresql(folder: str) -> Connection:
    import psycopg2

    connection = psycopg2.connect(host=folder, port=5432, user="postgres", dbname="postgres")
    connection.autocommit = True
    return Connection(connection.cursor().execute, connection.close)


def connect(protocol: str, address: str) -> Connection:
    return {"redis": redis, "memcached": memcached, "http": plain_web, "https": secure_web, "mysql": mysql,
            "postgresql": postgresql}[protocol](address)
