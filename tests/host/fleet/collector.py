# SPDX-License-Identifier: BSD-2-Clause
"""An OTLP/HTTP collector on loopback that answers as it is told to.

    collector.py FOLDER ANSWER...

Each post gets the next ANSWER, and the last one again and again:

    200, 400, 503...    that status; 429 comes with "Retry-After: 1"
    partial             200, with one span rejected
    hangup              no answer: it closes the connection
    stall               no answer, ever

It prints its port, and then a line of JSON for each post, whose body it saves as FOLDER/NUMBER.
It refuses connections until FOLDER/open exists.
"""
import itertools
import json
import pathlib
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

folder, answers = pathlib.Path(sys.argv[1]), sys.argv[2:]
numbers = itertools.count()
PARTIAL = ExportTraceServiceResponse(partial_success={"rejected_spans": 1, "error_message": "too old"})
# A google.rpc.Status, whose message is its field 2.
STATUS = b"\x12\x08not \x1b[me"


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        number = next(numbers)
        answer = answers[min(number, len(answers) - 1)]
        (folder / str(number)).write_bytes(body)
        post = {"answer": answer, "path": self.path, "at": time.monotonic(), **self.headers}
        print(json.dumps(post), flush=True)
        if answer == "stall":
            threading.Event().wait()
        self.close_connection = answer == "hangup"
        if answer == "partial":
            self.reply(200, PARTIAL.SerializeToString())
        elif answer != "hangup":
            self.reply(int(answer), b"" if answer == "200" else STATUS)

    def reply(self, status, body):
        self.send_response_only(status)
        self.send_header("Content-Type", "application/x-protobuf")
        self.send_header("Content-Length", len(body))
        if status == 429:
            self.send_header("Retry-After", 1)
        self.end_headers()
        self.wfile.write(body)


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler, bind_and_activate=False)
server.server_bind()
print(server.server_port, flush=True)
while not (folder / "open").exists():
    time.sleep(0.02)
server.server_activate()
server.serve_forever()
