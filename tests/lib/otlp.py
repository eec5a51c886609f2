# SPDX-License-Identifier: BSD-2-Clause
"""Decodes OTLP by the official schema, and prints a line of JSON for each span.

    otlp.py FILE...

It fails on what a collector would refuse or skip: an unknown field, a bad id, a repeated key.
"""
import json
import sys

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


def value_of(value):
    kind = value.WhichOneof("value")
    plain = getattr(value, kind) if kind else None
    return "0x" + plain.hex() if kind == "bytes_value" else "NaN" if plain != plain else plain


def attributes_of(message):
    attributes = {pair.key: value_of(pair.value) for pair in message.attributes}
    assert len(attributes) == len(message.attributes), message
    return attributes


def describe(span, resource):
    assert len(span.trace_id) == 16 and any(span.trace_id), span
    assert len(span.span_id) == 8 and any(span.span_id), span
    assert len(span.parent_span_id) in (0, 8), span
    return {
        "name": span.name,
        "trace": span.trace_id.hex(),
        "id": span.span_id.hex(),
        "parent": span.parent_span_id.hex(),
        "flags": span.flags,
        "kind": span.SpanKind.Name(span.kind),
        "failed": span.status.code == span.status.STATUS_CODE_ERROR,
        "start": str(span.start_time_unix_nano),
        "dur_ns": span.end_time_unix_nano - span.start_time_unix_nano,
        "attributes": attributes_of(span),
        "events": [{"name": event.name, **attributes_of(event)} for event in span.events],
        "links": [link.trace_id.hex() for link in span.links],
        "resource": attributes_of(resource),
    }


def decode(data):
    request = ExportTraceServiceRequest.FromString(data)
    size = request.ByteSize()
    request.DiscardUnknownFields()
    assert request.ByteSize() == size, "it has fields that the schema lacks"
    spans = [
        describe(span, resource_spans.resource)
        for resource_spans in request.resource_spans
        for scope_spans in resource_spans.scope_spans
        for span in scope_spans.spans
    ]
    names = {(span["trace"], span["id"]): span["name"] for span in spans}
    assert len(names) == len(spans), "two spans have one id"
    return [{**span, "under": names.get((span["trace"], span["parent"]))} for span in spans]


if __name__ == "__main__":
    for each in decode(b"".join(open(path, "rb").read() for path in sys.argv[1:])):
        print(json.dumps(each))
