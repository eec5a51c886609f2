# SPDX-License-Identifier: BSD-2-Clause
"""A route for each fault that is planted in asyncio. Its argument is the port."""
import asyncio
import json
import mmap
import os
import random
import subprocess
import sys
import time

ORDERS = [{"id": number, "email": str(number)} for number in range(20_000)]

with open("index", "w+b") as file:
    file.write(os.urandom(32 << 20))
    file.flush()
    os.fsync(file.fileno())
    INDEX = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
    INDEX.madvise(mmap.MADV_RANDOM)


def back_off() -> None:
    time.sleep(0.02)


def dump_orders() -> int:
    return len(json.dumps(ORDERS))


def fill_buffer() -> None:
    with mmap.mmap(-1, 16 << 20, flags=mmap.MAP_PRIVATE) as buffer:
        buffer.madvise(mmap.MADV_NOHUGEPAGE)
        for offset in range(0, len(buffer), mmap.PAGESIZE):
            buffer[offset] = 1


def look_up() -> int:
    return sum(INDEX[random.randrange(len(INDEX))] for _ in range(100))


def convert() -> None:
    subprocess.run(["sleep", "0.02"], check=True)


async def call(path: str) -> None:
    reader, writer = await asyncio.open_connection(*os.environ["UPSTREAM"].split(":"))
    writer.write(f"GET {path} HTTP/1.0\r\n\r\n".encode())
    await reader.read()
    writer.close()


async def answer(route: str) -> None:
    blocking = {"retry": back_off, "orders": dump_orders, "scan": fill_buffer, "find": look_up,
                "convert": convert}
    if route in blocking:
        blocking[route]()
    elif route == "later":
        await asyncio.sleep(0.03)
    elif route == "checkout":
        await call("/stock")


async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        while head := await reader.readuntil(b"\r\n\r\n"):
            await answer(head.split()[1].decode().split("/")[1])
            writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\n1")
    except asyncio.IncompleteReadError:
        writer.close()


async def main() -> None:
    await (await asyncio.start_server(serve, "127.0.0.1", int(sys.argv[1]))).serve_forever()


asyncio.run(main())
