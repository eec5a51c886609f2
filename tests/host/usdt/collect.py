# SPDX-License-Identifier: BSD-2-Clause
"""For each line of input: collects garbage, imports, calls functions, and says what it did."""
import gc
import sys


def leaf():
    pass


def branch(depth):
    leaf()
    if depth:
        branch(depth - 1)


def work():
    generations = []
    gc.callbacks.append(lambda phase, info: phase == "start" and generations.append(info["generation"]))
    gc.enable()
    for _ in range(30000):
        cycle = []
        cycle.append(cycle)
    gc.collect()
    __import__("colorsys")
    gc.disable()
    gc.callbacks.clear()
    for _ in range(50):
        branch(3)
    return generations


gc.disable()
if sys.argv[1:] == ["hook"]:
    sys.setprofile(slice)
print("ready", flush=True)
while sys.stdin.readline():
    print("done", str(work()).replace(" ", ""), flush=True)
