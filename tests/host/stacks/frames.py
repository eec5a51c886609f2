# SPDX-License-Identifier: BSD-2-Clause
# Reads lines of "SCENE spin" or "SCENE sleep". In each scene a thread says what its stack is, as
# Python sees it, and then spins or sleeps there until the next line comes.
import asyncio
import ctypes
import itertools
import os
import select
import sys
import threading
import time
import types


def say(*words):
    os.write(1, " ".join(map(str, words)).encode() + b"\n")


def read_line():
    return b"".join(iter(lambda: os.read(0, 1) or b"\n", b"\n")).decode()


def describe(lines_on):
    frame, frames = sys._getframe(1), []
    while frame:
        line = frame.f_lineno + (0 if frames else lines_on)
        name = getattr(frame.f_code, "co_qualname", "")
        frames.append(f"{name}@{frame.f_code.co_filename}:{line} ")
        frame = frame.f_back
    say("stack", threading.get_native_id(), "".join(frames))


# select() has a frame of 48 KiB, which the stack of a block has to get past.
def work():
    poll = select.poll()
    poll.register(0)
    describe(lines_on=1 if how == "spin" else 2)
    while how == "spin" and not poll.poll(0): sum(range(100_000))
    while not select.select([0], [], [], 0.002)[0]: pass
    return 0


class Shop:
    def 会計(self):
        return (lambda: work())()


def plain():
    Shop().会計()


def callback():
    compare = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
    ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), 2, 4, compare(lambda a, b: work()))


def generator():
    def inner():
        yield 1
        yield work()

    def outer():
        yield from inner()

    sorted([0], key=lambda _: sum(n for n in outer()))


def coroutine():
    async def handle():
        await asyncio.sleep(0)
        work()

    async def serve():
        await handle()

    asyncio.run(serve())


# The exception passes through coroutines that are on the stack, though no evaluator runs them.
def cancelled():
    async def handle():
        try:
            await asyncio.Event().wait()
        finally:
            work()

    async def serve():
        await handle()

    async def cancel():
        task = asyncio.create_task(serve())
        await asyncio.sleep(0)
        task.cancel()
        await asyncio.wait([task])

    asyncio.run(cancel())


# From 3.13, a specialised call of a class has a frame that tracebacks leave out.
def constructor():
    class Order:
        def __init__(self, number):
            if number == 99:
                work()

    for number in range(100):
        Order(number)


def threads():
    over = threading.Event()
    crowd = [threading.Thread(target=over.wait) for _ in range(20)]
    busy = threading.Thread(target=lambda: (all_there.wait(), plain(), over.set()))
    all_there = threading.Event()
    for thread in [busy] + crowd:
        thread.start()
    all_there.set()
    for thread in [busy] + crowd:
        thread.join()


def foreign_thread():
    libc, thread = ctypes.CDLL(None), ctypes.c_ulong()
    start = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)(lambda _: work())
    libc.pthread_create(ctypes.byref(thread), None, start, None)
    libc.pthread_join(thread, None)


def forked():
    if not os.fork():
        work()
        os._exit(0)
    os.wait()


def deep(levels=500):
    return deep(levels - 1) if levels else work()


# No frame lasts for a microsecond. Each function has one caller, so only some stacks can be true.
def restless():
    def a_leaf(n):
        return n + 1

    def a_generator():
        for n in range(20):
            yield a_leaf(n)

    def b_leaf(n):
        return n - 1

    def b_key(n):
        return b_leaf(n)

    poll = select.poll()
    poll.register(0)
    say("stack", threading.get_native_id(), "")
    while not poll.poll(0):
        for _ in range(100):
            max(a_generator(), key=b_key)


# Functions and their names come and go at the same addresses. Each is named after its caller.
def churn():
    def template():
        time.sleep(0.002)

    def run(kind):
        code = template.__code__.replace(co_qualname="made_" + kind, co_filename="file_" + kind)
        types.FunctionType(code, globals())()

    def one():
        run("one")

    def two():
        run("two")

    say("stack", threading.get_native_id(), "")
    for caller in itertools.cycle([one, one, two, two, two]):
        caller()
        if select.select([0], [], [], 0)[0]:
            break


# The first thread is blocked in a function that it has not run before, and then ends the process.
def last_words():
    def nap_once_it_is_blocked():
        first = threading.main_thread()
        while True:
            with open(f"/proc/self/task/{first.native_id}/stat") as stat:
                asleep = stat.read().rsplit(")")[-1].split()[0] == "S"
            if asleep and sys._current_frames()[first.ident].f_code is farewell.__code__:
                break
        nap()
        lock.release()

    def farewell():
        lock.acquire()
        os._exit(0)

    lock = threading.Lock()
    lock.acquire()
    threading.Thread(target=nap_once_it_is_blocked).start()
    farewell()


def nap():
    say("stack", threading.get_native_id(), "")
    while not select.select([0], [], [], 0)[0]:
        time.sleep(0.002)


# Each request is a span of the plugin's. One in forty has more to do.
def requests():
    def parse():
        return sum(n * n for n in range(3000))

    def rebuild_index():
        index = {}
        for n in range(200_000):
            index[n % 100] = n

    def handle():
        parse()
        if number % 40 == 39:
            rebuild_index()

    inside = ctypes.CFUNCTYPE(None)(handle)
    call = ctypes.CFUNCTYPE(None, ctypes.c_char_p, type(inside)).in_dll(plugin, "plugin")
    for number in range(1200):
        call(b"python", inside)
    say("served")


plugin = ctypes.CDLL(sys.argv[1])
say("ready")
while line := read_line():
    scene, how = line.split()
    globals()[scene]()
    read_line()
    say("done")
