# SPDX-License-Identifier: BSD-2-Clause
"""A route for each fault that is planted in Flask."""
import fcntl
import gc
import os
import queue
import re
import socket
import threading
import time
import urllib.request

from flask import Flask

app = Flask(__name__)
WORDS = re.compile(r"(\w+\s?)+$")
CATALOGUE = [[number] for number in range(300_000)]
RATES = threading.Lock()
POOL: queue.Queue[int] = queue.Queue()
POOL.put(1)


def call(path: str) -> bytes:
    with urllib.request.urlopen(f"http://{os.environ['UPSTREAM']}{path}") as reply:
        return reply.read()


def check_title(title: str) -> bool:
    return bool(WORDS.match(title))


def add_up_sales() -> int:
    total = 0
    for number in range(1_000_000):
        total += number % 7
    return total


def back_off() -> None:
    time.sleep(0.02)


@app.route("/users/<int:number>")
def user(number: int) -> str:
    return str(number)


@app.route("/search")
def search() -> str:
    return str(check_title("a" * 18 + "!"))


@app.route("/sales")
def sales() -> str:
    return str(add_up_sales())


@app.route("/checkout")
def checkout() -> bytes:
    return call("/stock")


@app.route("/pay")
def pay() -> bytes:
    return call("/hang")


@app.route("/retry")
def retry() -> str:
    back_off()
    return "1"


@app.route("/tidy")
def tidy() -> str:
    return str(gc.collect())


@app.route("/cart")
def cart() -> bytes:
    return b"".join(call(f"/price/{item}") for item in range(30))


@app.route("/rate")
def read_rate() -> str:
    with RATES:
        return "1"


@app.route("/refresh")
def refresh_rates() -> bytes:
    with RATES:
        return call("/stock")


@app.route("/append/<int:milliseconds>")
def append_to_ledger(milliseconds: int) -> str:
    with open("ledger", "a") as ledger:
        fcntl.flock(ledger, fcntl.LOCK_EX)
        if milliseconds:
            time.sleep(milliseconds / 1000)
    return "1"


@app.route("/resolve")
def resolve_name() -> str:
    """As if a name server did not answer."""
    with socket.socket(type=socket.SOCK_DGRAM) as resolver:
        resolver.bind(("127.0.0.1", 0))
        resolver.settimeout(0.03)
        try:
            return str(resolver.recv(512))
        except TimeoutError:
            return "0"


@app.route("/pooled/<path>")
def borrow_connection(path: str) -> bytes:
    connection = POOL.get()
    try:
        return call("/stock") if path == "stock" else b"1"
    finally:
        POOL.put(connection)
