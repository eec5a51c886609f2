# SPDX-License-Identifier: BSD-2-Clause
"""GET /slow starts a thread that keeps the GIL until it is made to let go."""
import http.server
import sys
import threading


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        if self.path == "/slow":
            stop = []
            thread = threading.Thread(target=crunch_numbers, args=(stop,))
            thread.start()
            stop.append(True)
            thread.join()
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")


def crunch_numbers(stop):
    total = 0
    while not stop:
        total = total * 3 % 1000 + 1


sys.setswitchinterval(0.1)
server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
print("ready", server.server_port, flush=True)
sys.stdin.read()
