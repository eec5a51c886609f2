#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause
# The OTLP export, decoded by the official schema.
# shellcheck disable=SC2016 # the dollars are for jq and SQL
. tests/host/export/lib.sh
. tests/lib/otlp.sh

TRACE=0af7651916cd43dd8448eb211c80319c
PARENT=b7ad6b7169203331

# export_otlp KIND [OPTION...]: decodes an export of example_trace.c, or of what `requests` wrote.
export_otlp() {
	need_otlp_schema
	export_example "$1" otlp "${@:2}" 2>"$TMP/said"
	decode_otlp "$TMP/out"
}

# requests KIND [TRACEPARENT...]
requests() {
	"$BUILD/tests/tools/example_requests" "$1" "$TMP/$1.trace" "${@:2}"
}

test_a_request_has_its_children_its_breakdown_and_its_cause() {
	export_otlp story
	assert_jq "$TMP/spans" 'map([.name, .under]) | sort[]' \
		'["accept",null] ["parse","request"] ["reply (incomplete)",null] ["request",null] ["shutdown (open)",null]'
	assert_jq "$TMP/spans" 'map(.trace) | unique | length' 4
	assert_jq "$TMP/spans" '.[] | select(.name == "request") | .start, .dur_ns, .kind, .resource' \
		'"1767225600000050000" 150000 "SPAN_KIND_INTERNAL" {"os.type":"linux","process.pid":1,"service.name":"server"}'
	assert_jq "$TMP/spans" '.[] | select(.name == "request").attributes | del(.["code.file.path", "code.line.number"])' \
		"$(jq -cS . <<-'END'
			{"sql": "SELECT 1", "status": 200, "thread.id": 7, "thread.name": "worker",
			"tracer.span": "request", "tracer.status": "complete", "tracer.depth": 0,
			"tracer.dur_ns": 150000, "tracer.self_ns": 120000, "tracer.on_cpu_ns": 90000,
			"tracer.run_queue_ns": 10000, "tracer.blocked_ns": 50000, "tracer.futex_ns": 50000,
			"tracer.cause": "on_cpu", "tracer.cause_text": "on CPU", "tracer.cause_ns": 90000,
			"tracer.counter.page-faults": 42}
		END
		)"
	assert_jq "$TMP/spans" '.[] | select(.name | test("\\(")).attributes["tracer.cause"]' 'null null'
	assert_contains "$(cat "$TMP/said")" 'the recording has gaps'
}

test_filters_choose_requests_and_not_their_children() {
	local all
	export_otlp story
	all=$(jq -c 'map(select(.name == "parse" or .name == "request") | .id)' "$TMP/spans")
	export_otlp story --name request --slower-than 100us
	assert_jq "$TMP/spans" 'map(.id)' "$all"
	export_otlp story --name parse
	assert_jq "$TMP/spans" '.[] | .name, .parent' '"parse" ""'
	export_otlp story --slower-than 1s
	assert_jq "$TMP/spans" length 0
	assert_contains "$(cat "$TMP/said")" 'there are no traces'
}

test_spans_that_start_together_keep_their_parents() {
	export_otlp ties
	assert_jq "$TMP/spans" 'length > 100' true
	assert_jq "$TMP/spans" 'map((.name | split("-") | map(tonumber)) as [$start, $stop, $depth] |
		if $depth == 0 then .parent == "" else .under | split("-") | map(tonumber) |
		.[0] <= $start and .[1] >= $stop and .[2] == $depth - 1 end) | unique' '[true]'
}

test_only_a_valid_traceparent_is_joined() {
	local zeros=00000000000000000000000000000000
	requests contexts "00-$TRACE-$PARENT-01" "01-$TRACE-$PARENT-00-more" \
		"00-$TRACE-$PARENT-01-more" "ff-$TRACE-$PARENT-01" "00-$zeros-$PARENT-01" \
		"00-$TRACE-${zeros:16}-01" "00-${TRACE^^}-$PARENT-01" "00-$TRACE-$PARENT" \
		"00-$TRACE+$PARENT-01" ''
	export_otlp contexts
	assert_jq "$TMP/spans" ".[] | select(.trace == \"$TRACE\") | [.name, .under // .parent, .flags]" \
		"[\"parse\",\"request\",0] [\"request\",\"$PARENT\",769] [\"parse\",\"request\",0] [\"request\",\"$PARENT\",768]"
	assert_jq "$TMP/spans" 'map(select(.name == "request" and .parent == "").trace) | unique | length' 8
}

test_requests_on_sockets_follow_the_conventions() {
	requests sockets
	export_otlp sockets
	assert_jq "$TMP/spans" "map([.name, .under, .trace == \"$TRACE\"]) | sort[]" \
		'["GET /users/{id}",null,true] ["POST /login",null,false] ["hash","POST /login",false] ["loop",null,false] ["parse","GET /users/{id}",true] ["render","GET /users/{id}",true] ["select $1","GET /users/{id}",true]'
	assert_jq "$TMP/spans" '.[] | select(.kind != "SPAN_KIND_INTERNAL") | [.kind, .failed, (.attributes |
		with_entries(select(.key | test("^(http|db|network|error)\\.|inferred|cause$"))))]' \
		"$(jq -cS . <<-'END' | paste -sd ' '
			["SPAN_KIND_SERVER", false, {"http.request.method": "POST", "http.response.status_code": 404,
			"network.peer.address": "10.0.0.9", "network.peer.port": 4000, "tracer.cause": "on_cpu"}]
			["SPAN_KIND_CLIENT", false, {"db.system.name": "postgresql", "db.query.text": "select $1",
			"network.peer.address": "10.0.0.7", "network.peer.port": 5432, "tracer.cause": "waiting",
			"tracer.parent_inferred": true}]
			["SPAN_KIND_SERVER", true, {"http.request.method": "GET", "http.response.status_code": 503,
			"error.type": "503", "network.peer.address": "::1", "network.peer.port": 50412,
			"tracer.cause": "io"}]
		END
		)"
	assert_jq "$TMP/spans" '.[] | select(.name == "render").events[] | [.name, .["tracer.blocked_ns"]]' \
		'["cache-miss",null] ["Blocked: I/O",2000000]'
	assert_jq "$TMP/spans" 'map(.resource["service.name"]) | unique' '["shop"]'
}

test_a_large_request_is_whole_or_says_what_it_lacks() {
	local shape='(map(.trace) | unique | length), (map(select(.under == null).name))'
	requests large
	export_otlp large
	assert_jq "$TMP/spans" "length, $shape, .[-1].links" "20002 1 [\"request\"] [\"$TRACE\"]"
	export_otlp large --slower-than 500ms
	assert_jq "$TMP/spans" "length + .[-1].attributes[\"tracer.dropped_spans\"], length < 20000, $shape, .[0].trace" \
		"20002 true 1 [\"request\"] \"$TRACE\""
}

test_any_bytes_become_text() {
	export_otlp hostile
	assert_jq "$TMP/spans" '.[] | [.name, .events[].name, .attributes["thread.name"]] | unique[]' \
		'"a\"b\\c\n\u001b[31m</script>*/��zé"'
}

test_the_environment_describes_the_resource() {
	OTEL_SERVICE_NAME=shop OTEL_RESOURCE_ATTRIBUTES='service.name=other, host.name = a%2Cb,' \
		export_otlp story
	assert_jq "$TMP/spans" '.[0].resource | .["service.name"], .["host.name"]' '"shop" "a,b"'
	OTEL_RESOURCE_ATTRIBUTES=a=b,c "$TRACER" export "$TMP/story.trace" -o "$TMP/a.otlp" \
		2>"$TMP/said" && fail 'it took a list that is not one'
	assert_contains "$(cat "$TMP/said")" 'item 2 of OTEL_RESOURCE_ATTRIBUTES'
}

run_tests
