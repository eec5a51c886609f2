# SPDX-License-Identifier: BSD-2-Clause
# Keeps two HTTPS connections to a port, and at each line of input takes turns on them and on new ones.
import http.client
import ssl
import sys


def connect(version):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    context.maximum_version = version
    return http.client.HTTPSConnection("127.0.0.1", int(sys.argv[1]), context=context)


def ask(connection, path, status):
    connection.request("GET", path, headers={"Cookie": "secret"})
    reply = connection.getresponse()
    reply.read()
    assert reply.status == status


versions = [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3]
old = [connect(version) for version in versions]
for connection in old:
    ask(connection, "/small", 200)
print("ready", flush=True)
for line in sys.stdin:
    connections = old + [connect(version) for version in versions]
    for path, status in [("/small?secret", 200), ("/large", 200), ("/users/42", 404)] * 2:
        for connection in connections:
            ask(connection, path, status)
    for connection in connections:
        connection.close()
    print("done", flush=True)
