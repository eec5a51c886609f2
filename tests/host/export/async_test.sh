#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause
# Async spans in each export: a story whose figures are known, and real programs.
. tests/host/export/lib.sh

# Leaves a slice a line in $TMP/slices.
load_perfetto() {
	need protoc jq
	protoc -I tests/host/export --decode=perfetto.protos.Trace tests/host/export/trace.proto \
		<"$TMP/out" >"$TMP/text"
	jq -cnR -f tests/host/export/perfetto.jq "$TMP/text" >"$TMP/slices"
}

# record PROGRAM ARG...: leaves its own recording in $TMP/PID.trace.
record() {
	echo | TRACER_OUTPUT=$TMP/%p.trace "$@" >/dev/null
}

test_perfetto_has_a_track_for_each_concurrent_one_with_its_states() {
	export_example async perfetto
	load_perfetto
	assert_jq "$TMP/slices" 'select(.track | endswith("served")) | [.name, .start, .end, .depth]' \
		'["ready",10,20,1] ["ready",15,30,1] ["running",20,30,1] ["running",30,40,1] ["served",15,40,0] ["waiting for the peer to read",30,45,1] ["served",10,45,0] ["ready",40,50,1] ["running",50,60,1] ["served",40,60,0] ["running",90,100,1] ["served (open)",90,null,0]'
	assert_eq "$(grep -A3 'track_descriptor' "$TMP/text" | grep -c '"served"')" 2
	assert_jq "$TMP/slices" 'select(.name == "parse") | [.start, .end, .depth]' '[20,25,0]'
	assert_jq "$TMP/slices" 'select(.name == "child").args.parent_id' '"9007199254740993"'
}

test_a_slow_one_keeps_its_states_under_a_filter() {
	export_example async perfetto --slower-than 50us
	load_perfetto
	assert_jq "$TMP/slices" '[.name, .start, .end, .args.tid]' \
		'["waiting",10,20,null] ["running",20,30,"7"] ["waiting",30,35,null] ["ready",35,100,null] ["job",10,100,null]'
}

test_chrome_nests_the_states_under_one_id() {
	need jq
	export_example async chrome --name job
	assert_jq "$TMP/out" '[.traceEvents[] | select(.id2.local == "0x1") | "\(.ph) \(.name) \(.ts - 1000000)"] | join(", ")' \
		'"b job 10, b waiting 10, e waiting 20, b running 20, e running 30, b waiting 30, e waiting 35, b ready 35, e ready 100, e job 100"'
}

test_ndjson_has_their_true_times_and_each_change() {
	need jq
	export_example async ndjson --name served
	assert_jq "$TMP/out" 'select(.kind == "span") | [.async_id, .ts_ns % 1000000, .dur_ns, .status, .running_ns, .ready_ns, .waiting_ns]' \
		'["2",15000,25000,"complete",10000,15000,0] ["3",40000,20000,"complete",10000,10000,0] ["4",70000,null,"withdrawn",null,null,null] ["1",10000,35000,"complete",10000,10000,15000] ["5",90000,null,"open",null,null,null]'
	assert_jq "$TMP/out" 'select(.waiting_for) | [.kind, .state, .waiting_for, .since_ns]' \
		'["span_state","waiting","peer_to_read",1000030000]'
}

test_ctf_says_when_one_began() {
	need babeltrace2
	export_example async ctf
	babeltrace2 --log-level=WARNING --clock-gmt --no-delta "$TMP/out" >"$TMP/text" 2>"$TMP/errors"
	assert_eq "$(cat "$TMP/errors")" ""
	assert_contains "$(cat "$TMP/text")" \
		'.000020000] span_begin:served: { pid = 1, tid = 1 }, { depth = 0, async_id = 1, start_ns = 1000010000 }'
	assert_contains "$(cat "$TMP/text")" 'span_state:job: { pid = 1, tid = 7 }, { async_id = 9007199254740993, state = "ready"'
}

test_a_program_s_runs_and_fields_add_up_across_threads() {
	need jq
	record "$(target async)" overlap
	"$TRACER" export "$TMP"/*.trace -f ndjson -o "$TMP/out"
	assert_jq "$TMP/out" 'select(.kind == "span" and .name == "request")
		| [.fields[], .runs, .running_ns + .ready_ns + .waiting_ns == .dur_ns, .ready_ns > 0]' \
		'[2,"ada",20,202,2,true,true] [1,"ada",10,201,2,true,true] [0,"ada",0,200,2,true,true]'
}

test_one_that_has_begun_goes_on_through_a_pause() {
	need jq
	record "$(target async)" paused
	"$TRACER" export "$TMP"/*.trace -f ndjson -o "$TMP/out"
	assert_jq "$TMP/out" 'select(.kind == "span") | [.name, .status, .runs, .fields.late]' \
		'["before","complete",1,1]'
}

test_thousands_are_open_at_once_with_ids_of_their_own() {
	local file
	need jq
	record "$(target async)" many 2500
	for file in "$TMP"/*.trace; do
		"$TRACER" export "$file" -f ndjson
	done | jq -r 'select(.status == "open").async_id' | sort -u >"$TMP/ids"
	assert_eq "$(wc -l <"$TMP/ids")" 12500
}

test_the_example_s_requests_have_their_children() {
	need jq
	record "$BUILD/examples/event_loop" 260
	"$TRACER" report "$TMP"/*.trace --json --group-by op >"$TMP/out"
	assert_jq "$TMP/out" '.call_tree[] | [.name, .count, ([.children[] | [.name, .count]] | sort)]' \
		'["request",260,[["query",260],["render",260]]]'
	assert_jq "$TMP/out" '[.spans[] | select(.name == "request").groups[] | [.value, .count, .async.runs]] | sort' \
		'[["export",1,2],["view",259,518]]'
}

run_tests
