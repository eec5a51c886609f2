# SPDX-License-Identifier: BSD-2-Clause
"""client.py redis|http|mysql PORT USUAL SLOW

Several connections ask the usual thing, and one more asks the slow thing now and then. Prints, as
JSON, when each request was sent and how long its reply took.
"""
import json
import sys
import threading
import time

import clients

NR_CLIENTS = 3
NR_SLOW = 12
protocol, port, usual, slow = sys.argv[1], sys.argv[2], sys.argv[3], sys.argv[4]
requests = []
finished = threading.Event()


def run(what, pause, goes_on):
    ask = clients.connect(protocol, port).ask
    count = 0
    while goes_on(count):
        time.sleep(pause)
        count += 1
        sent = time.monotonic_ns()
        ask(what.replace("N", str(count)) if protocol != "redis" else what)
        requests.append({"ts_ns": sent, "dur_ns": time.monotonic_ns() - sent})


threads = [
    threading.Thread(target=run, args=(usual, 0.003, lambda _: not finished.is_set()))
    for _ in range(NR_CLIENTS)
]
for thread in threads:
    thread.start()
try:
    run(slow, 0.15, lambda count: count < NR_SLOW)
finally:
    finished.set()
for thread in threads:
    thread.join()
json.dump(requests, sys.stdout)
