#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause
# `watch --otlp`, against a collector that refuses, stalls and rejects.
. tests/host/fleet/lib.sh
. tests/lib/otlp.sh

TRACE=0af7651916cd43dd8448eb211c80319c
PARENT=b7ad6b7169203331

# start_collector ANSWER...: sets $url.
start_collector() {
	need_otlp_schema
	mkdir "$TMP/posts"
	"$OTLP_PYTHON" -B tests/host/fleet/collector.py "$TMP/posts" "$@" >"$TMP/collector" &
	wait_until test -s "$TMP/collector"
	url=http://127.0.0.1:$(head -1 "$TMP/collector")
}

# posts FILTER
posts() {
	jq -sc ".[1:] | $1" "$TMP/collector"
}

has_posts() {
	[ "$(posts length)" -ge "$1" ]
}

# Each "slow" is a trace of two spans.
test_slow_requests_arrive_once_whatever_the_collector_does() {
	start_collector 429 200 400 503 partial hangup 200 502 200 500
	OTEL_EXPORTER_OTLP_HEADERS='Authorization=Bearer%20x' \
		start_watch a --trigger stall=5ms --otlp "$url"
	tell a 'fast 1000' "traced 00-$TRACE-$PARENT-01"
	wait_until logs a 'cannot send traces for now'
	has_metric a tracer_otlp_queued_spans 2
	touch "$TMP/posts/open"
	wait_until has_metric a tracer_otlp_sent_spans_total 2
	cmp "$TMP/posts/0" "$TMP/posts/1"
	assert_eq "$(posts '.[1].at - .[0].at >= 1')" true
	assert_eq "$(posts '.[1] | [.path, .["Content-Type"], .Authorization]')" \
		'["/v1/traces","application/x-protobuf","Bearer x"]'
	decode_otlp "$TMP/posts/1"
	assert_eq "$(jq -c 'map([.name, .trace, .under // .parent])' "$TMP/spans")" \
		"[[\"sleep\",\"$TRACE\",\"stall\"],[\"stall\",\"$TRACE\",\"$PARENT\"]]"
	assert_eq "$(jq -c '.[1] | [.resource["service.name", "process.pid", "host.name"],
		.attributes["tracer.sleep_ns"] > 0, (.start[:-9] | tonumber - now | fabs < 600)]' \
		"$TMP/spans")" "[\"a$$\",${targets[a]},\"$(uname -n)\",true,true]"

	tell a 'slow 10'
	wait_until has_metric a 'tracer_otlp_dropped_spans_total{reason="rejected"}' 2
	wait_until logs a 'refused traces (HTTP status 400: not \x1b[me); spans dropped: 2'
	tell a 'slow 10'
	wait_until has_metric a 'tracer_otlp_dropped_spans_total{reason="rejected"}' 3
	wait_until logs a 'partial success: too old'
	for sent in 5 7; do
		tell a 'slow 10'
		wait_until has_metric a tracer_otlp_sent_spans_total $sent
	done
	tell a 'slow 10'
	wait_until has_metric a 'tracer_otlp_dropped_spans_total{reason="rejected"}' 5
	stop_watch a
	assert_eq "$(posts length)" 10
}

# serve_http PROGRAM: runs httpd.c, whose port it leaves in $TMP/port.
serve_http() {
	exec "$OTLP_PYTHON" -c 'import os, socket, sys
server = socket.create_server(("127.0.0.1", 0))
server.set_inheritable(True)
print(server.getsockname()[1], file=open(sys.argv[1], "w"), flush=True)
os.execl(sys.argv[2], sys.argv[2], "threads", str(server.fileno()))' "$TMP/port" "$1"
}

test_a_server_with_no_probes_joins_its_client_s_trace() {
	local port
	start_collector 200
	touch "$TMP/posts/open"
	start_target a httpd serve_http
	port=$(cat "$TMP/port")
	start_watch a --trigger 'socket:*=1ns' --otlp "$url"
	curl -sSf -o /dev/null -H "traceparent: 00-$TRACE-$PARENT-01" "http://127.0.0.1:$port/call/$port"
	wait_until has_metric a tracer_otlp_sent_spans_total 3
	has_metric a 'tracer_span_duration_seconds_count{span="socket:request",op="GET /call/{id}"}' 1
	decode_otlp "$TMP"/posts/[0-9]*
	assert_eq "$(jq -c "map([.trace == \"$TRACE\", .kind, .under // .parent,
		.attributes[\"http.response.status_code\", \"network.peer.address\"]]) | sort[]" "$TMP/spans")" \
		"[false,\"SPAN_KIND_SERVER\",\"\",200,\"127.0.0.1\"]
[true,\"SPAN_KIND_CLIENT\",\"GET /call/{id}\",200,\"127.0.0.1\"]
[true,\"SPAN_KIND_SERVER\",\"$PARENT\",200,\"127.0.0.1\"]"
}

test_a_collector_that_stalls_holds_nothing_up() {
	start_collector stall
	touch "$TMP/posts/open"
	OTEL_EXPORTER_OTLP_TIMEOUT=0 start_watch a --trigger request=1ns --otlp "$url/own/path"
	tell a 'fast 1'
	wait_until has_posts 1
	tell a 'fast 30000'
	wait_until has_metric a 'tracer_span_duration_seconds_count{span="request"}' 30001
	scrape a >"$TMP/metrics"
	assert_eq "$(awk '/^tracer_otlp_queued/ { queued = $2 } /^tracer_otlp_dropped.*queue_full/ { full = $2 }
		END { print queued + full, (full > 0) }' "$TMP/metrics")" '30001 1'
	stop_watch a
	assert_eq "$(sed -n 's/.*spans dropped: //p' "$TMP/a/log" | tr -d , | jq -s add)" 30001
	assert_eq "$(posts 'map(.path)')" '["/own/path"]'
}

test_a_post_that_times_out_is_repeated() {
	start_collector stall 200
	touch "$TMP/posts/open"
	OTEL_EXPORTER_OTLP_TIMEOUT=300 start_watch a --trigger stall=5ms --otlp "$url"
	tell a 'slow 10'
	wait_until has_metric a tracer_otlp_sent_spans_total 2
	logs a 'timed out'
	wait_until logs a 'takes traces again'
}

# refuses MESSAGE OPTION...
refuses() {
	local status=0
	"$TRACER" watch --process "none$$" --dir "$TMP/incidents" "${@:2}" 2>"$TMP/said" || status=$?
	assert_contains "$(cat "$TMP/said")" "$1"
	assert_eq $status 2
}

test_mistakes_are_told_at_the_start() {
	need_root
	refuses 'starts with http://' --otlp 127.0.0.1:4318
	refuses 'a valid URL' --otlp http://127.0.0.1:port
	refuses 'the value is empty' --otlp ''
	refuses 'does not end in a port' --listen 127.0.0.1
	OTEL_EXPORTER_OTLP_HEADERS=secret refuses 'item 1 of OTEL_' --otlp http://127.0.0.1:0
	assert_lacks "$(cat "$TMP/said")" secret
	OTEL_RESOURCE_ATTRIBUTES=x refuses 'item 1 of OTEL_' --otlp http://127.0.0.1:0
}

run_tests
