# SPDX-License-Identifier: BSD-2-Clause
"""client.py redis|http|mysql PORT USUAL SLOW

Several connections ask the usual thing, and one more asks the slow thing now and then. Prints, as
JSON, when each request was sent and how long its reply took.
"""
import http.client
import json
import socket
import sys
import threading
import time

NR_CLIENTS = 3
NR_SLOW = 12
protocol, port, usual, slow = sys.argv[1], int(sys.argv[2]), sys.argv[3], sys.argv[4]
requests = []
finished = threading.Event()


def redis():
    connection = socket.create_connection(("127.0.0.1", port))
    replies = connection.makefile("rb")

    def ask(command):
        words = command.split()
        parts = [f"*{len(words)}", *(f"${len(word)}\r\n{word}" for word in words), ""]
        connection.sendall("\r\n".join(parts).encode())
        assert replies.readline()

    return ask


def web():
    connection = http.client.HTTPConnection("127.0.0.1", port)

    def ask(path):
        connection.request("GET", path, headers={"Accept-Encoding": "gzip"})
        reply = connection.getresponse()
        assert reply.read() and reply.status == 200

    return ask


def mysql():
    import pymysql

    return pymysql.connect(host="127.0.0.1", port=port, autocommit=None).cursor().execute


def run(what, pause, goes_on):
    ask = {"redis": redis, "http": web, "mysql": mysql}[protocol]()
    count = 0
    while goes_on(count):
        time.sleep(pause)
        count += 1
        sent = time.monotonic_ns()
        ask(what.replace("N", str(count)) if protocol != "redis" else what)
        requests.append({"ts_ns": sent, "dur_ns": time.monotonic_ns() - sent})


clients = [
    threading.Thread(target=run, args=(usual, 0.003, lambda _: not finished.is_set()))
    for _ in range(NR_CLIENTS)
]
for client in clients:
    client.start()
try:
    run(slow, 0.15, lambda count: count < NR_SLOW)
finally:
    finished.set()
for client in clients:
    client.join()
json.dump(requests, sys.stdout)
