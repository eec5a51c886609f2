# SPDX-License-Identifier: BSD-2-Clause
"""A connection to a server of servers.sh or postgres.sh. A request that fails raises an error."""
import http.client
import socket
from typing import Callable, NamedTuple


class Connection(NamedTuple):
    ask: Callable[[str], object]
    close: Callable[[], None]


def redis(port: str) -> Connection:
    """The words of a command are split at tabs if it has any, and otherwise at spaces."""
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

    def ask(command: str) -> None:
        words = command.split("\t" if "\t" in command else " ")
        parts = [f"*{len(words)}", *(f"${len(word)}\r\n{word}" for word in words), ""]
        connection.sendall("\r\n".join(parts).encode())
        read_reply()

    def close() -> None:
        replies.close()
        connection.close()

    return Connection(ask, close)


def web(port: str) -> Connection:
    connection = http.client.HTTPConnection("127.0.0.1", int(port))

    def ask(path: str) -> None:
        connection.request("GET", path, headers={"Accept-Encoding": "gzip"})
        reply = connection.getresponse()
        assert reply.read() and reply.status == 200, (path, reply.status)

    return Connection(ask, connection.close)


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
    return {"redis": redis, "http": web, "mysql": mysql, "postgresql": postgresql}[protocol](address)
