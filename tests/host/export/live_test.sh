#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause
# NDJSON while tracing.
. tests/host/export/lib.sh

has_lines() {
	[ "$(grep -c "$1" "$TMP/events")" = "$2" ]
}

test_lines_come_while_the_program_runs() {
	local workload tracer
	need_root
	need jq
	mkfifo "$TMP/input"
	"$(target spans)" 2 100 <"$TMP/input" >"$TMP/said" &
	workload=$!
	exec 5>"$TMP/input"
	wait_until grep -q ready "$TMP/said"
	"$TRACER" -p $workload --ndjson --json >"$TMP/events" 2>"$TMP/messages" 5>&- &
	tracer=$!
	wait_until grep -qs attached "$TMP/messages"
	echo >&5
	wait_until has_lines '"name":"inner"' 200
	exec 5>&-
	wait $tracer
	assert_eq "$(jq -s 'map(select(.kind == "span" and .status == "complete")) | length' "$TMP/events")" 402
	assert_eq "$(grep -v '^tracer: ' "$TMP/messages" | jq '[.spans[].count] | add')" 402
}

test_a_command_s_own_output_stays_out_of_the_lines() {
	need_root
	need jq
	echo | "$TRACER" --ndjson -- "$(target spans)" 1 10 >"$TMP/events" 2>"$TMP/messages"
	assert_jq "$TMP/events" 'select(.name == "batch").status' '"complete"'
	assert_contains "$(cat "$TMP/messages")" 'active 1'
}

test_the_trace_ends_when_the_reader_does() {
	need_root
	yes | "$TRACER" --ndjson -- "$(target spans)" 1 10 2>"$TMP/messages" | head -n 1 >"$TMP/events" ||
		assert_eq "${PIPESTATUS[1]}" 0
	assert_contains "$(cat "$TMP/events")" '"ts_ns"'
}

run_tests
