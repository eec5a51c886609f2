#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause
# Perfetto exports, decoded by protoc.
. tests/host/export/lib.sh

schema=${PERFETTO_PROTO:-tests/host/export/trace.proto}

# decode KIND [OPTION...]: leaves protoc's text in $TMP/text. $exporter chooses the tool.
decode() {
	need protoc jq
	"${exporter:-export_example}" "$1" perfetto "${@:2}"
	protoc -I "$(dirname "$schema")" --decode=perfetto.protos.Trace "$schema" <"$TMP/out" \
		>"$TMP/text" 2>"$TMP/errors"
	assert_eq "$(cat "$TMP/errors")" ""
}

# load KIND [OPTION...]: also leaves a slice or a sample a line in $TMP/slices.
load() {
	decode "$@"
	jq -cnR -f tests/host/export/perfetto.jq "$TMP/text" >"$TMP/slices"
}

test_spans_nest_on_named_threads_with_fields_counters_and_breakdown() {
	load story
	assert_jq "$TMP/slices" 'select(.name | IN("accept", "parse", "request"))
		| [.name, .track, .start, .end, .depth, .place]' \
		'["accept","server 1/1",10,30,0,"script.c:1"] ["parse","worker 1/7",50,80,1,"script.c:1"] ["request","worker 1/7",50,200,0,"script.c:1"]'
	assert_jq "$TMP/slices" 'select(.name == "request").args' \
		'{"blocked_ns":"50000","cycles":"(null: not measured)","depth":"0","dur_ns":"150000","field.status":"200","futex_ns":"50000","on_cpu_ns":"90000","page-faults":"42","run_queue_ns":"10000","self_ns":"120000","sql":"SELECT 1","status":"complete"}'
	assert_jq "$TMP/slices" 'select(.name == "parse").args.dur_ns' '"30000"'
	assert_contains "$(cat "$TMP/text")" 'primary_trace_clock: BUILTIN_CLOCK_MONOTONIC'
}

test_the_clock_that_perfetto_assumes_is_related_to_ours() {
	decode story
	assert_contains "$(xargs <"$TMP/text")" \
		'clock_id: 3 timestamp: 1000000000 } clocks { clock_id: 6 timestamp: 1000000000 }'
}

test_a_process_whose_first_thread_is_silent_has_a_name() {
	load silent
	assert_jq "$TMP/slices" 'select(.is_counter_track).track' '"server 1 > depth"'
}

test_moments_flows_and_counter_tracks() {
	load story
	assert_jq "$TMP/slices" 'select(.name == "login").args | .missing |= .[:6]' \
		'{"big":"18446744073709551615","cut":"true","key":"00ff","missing":"(null:","nan":"nan","ratio":"0.5","tries":"-3","user":"ann"}'
	assert_jq "$TMP/slices" 'select(.name == "queued") | [.track, .start, .flow_out, .flow_in]' \
		'["server 1/1",20,"9007199254740993",null] ["worker 1/7",45,null,"9007199254740993"]'
	assert_jq "$TMP/slices" 'select(.is_counter_track) | [.track, .start, .value]' \
		'["server 1 > depth",25,"3"] ["server 1 > depth",202,"-1"]'
	assert_jq "$TMP/slices" 'select(.name == "heap").args.buckets' '{"100-127":"1","8-8":"2"}'
}

test_thread_states_say_who_and_where() {
	load story
	assert_jq "$TMP/slices" 'select(.track == "worker 1/7 > state") | [.name, .start, .end]' \
		'["Running",5,90] ["Blocked: futex",90,140] ["Runnable",140,150]'
	assert_jq "$TMP/slices" 'select(.name == "Blocked: futex").args | [.waker, .holder, .user_stack]' \
		'["server","hog","lock_table\\nmain"]'
}

test_gaps_and_unfinished_spans_do_not_pass_as_complete() {
	load story
	assert_jq "$TMP/slices" 'select(.name // "" | test("reply|shutdown|gap"))
		| [.name, .start, .end, .args.status // .args.events, .args.dur_ns]' \
		'["reply (incomplete)",210,230,"gap",null] ["gap (overflow)",230,230,"12",null] ["reply (incomplete)",240,240,"no_begin",null] ["shutdown (open)",260,null,"open",null]'
}

test_spans_that_start_together_keep_their_names_under_any_filter() {
	local filter count
	for filter in '' '--slower-than 2us' '--from 100us --to 200us'; do
		# shellcheck disable=SC2086 # it is several words
		load ties $filter
		# shellcheck disable=SC2086
		count=$("$TRACER" report "$TMP/ties.trace" --json $filter | jq '[.spans[].count] | add')
		((count > 50))
		assert_eq "$(wc -l <"$TMP/slices")" "$count"
		assert_jq "$TMP/slices" 'select(.name != "\(.start)-\(.end)-\(.depth)"
			or (.args.dur_ns | tonumber) != (.end - .start) * 1000)' ''
	done
}

test_spans_that_start_with_a_hidden_parent_keep_their_names() {
	local count
	load ties --name '*-[13]'
	count=$("$TRACER" report "$TMP/ties.trace" --json --name '*-[13]' | jq '[.spans[].count] | add')
	((count > 50))
	assert_eq "$(wc -l <"$TMP/slices")" "$count"
	assert_jq "$TMP/slices" 'select((.name | sub("-[13]$"; "")) != "\(.start)-\(.end)")' ''
}

test_hostile_names_stay_text() {
	local text='a\\\"b\\\\c\\n\\033[31m</script>*/\\357\\277\\275\\357\\277\\275z\\303\\251'
	load hostile
	assert_jq "$TMP/slices" 'select(.end == 4).name' "\"$text\""
	assert_jq "$TMP/slices" "select(.start == 2).args[\"$text\"]" "\"$text\\\\357\\\\277\\\\275end\""
}

test_samples_have_interned_callstacks() {
	exporter=export_profile load story
	assert_contains "$(tr -s ' \n' ' ' <"$TMP/text")" 'timebase { period: 100000 counter: SW_CPU_CLOCK }'
	assert_jq "$TMP/slices" 'select(.sample == 150) | .thread, .mode, .frames[-1]' \
		'"1/7" "MODE_USER" {"address":"8192","binary":"bin/shop","build_id":"\\253\\315","file":"utf8.h","line":"7","name":"decode"}'
	assert_jq "$TMP/slices" 'select(.sample == 1300) | .mode, .frames[-1].binary' '"MODE_KERNEL" "kernel"'
	assert_jq "$TMP/slices" 'select(.sample >= 1300 and .sample <= 1600) | [.frames[].name]' \
		'["main","scan","do_fault"] ["[interrupt]","net_rx"] ["[cut stack]","view","[unknown]"] ["[lost stack]"]'
	assert_eq "$(grep -c 'str: "main"' "$TMP/text")" 1
}

test_names_past_the_table_are_spelled_out() {
	decode names
	assert_eq "$(grep -c '^ *name: "m[0-9]*"' "$TMP/text")" 33000
	assert_eq "$(grep -c '^    name_iid' "$TMP/text")" 16384
}

run_tests
