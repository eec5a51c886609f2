#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause
# The overhead budget. The workloads are far over it or far under, so the machine's speed is no matter.
. tests/lib/test.sh
. tests/host/usdt/attach.sh

# For 200,000 traps, of up to 200 bytes each.
ROOM_FOR_ALL=(--buffer-size 64M)
ONLY_PROBES=(--stacks-above none)

detached() {
	grep -o 'detached [^,]*' "$TMP/messages" | paste -sd ' '
}

await_detached() {
	wait_until grep -q "detached $1" "$TMP/messages"
}

test_there_is_a_budget_by_default() {
	need_root
	start "$(target foreign)" busy 5000 2000
	attach "$workload" --usdt app:request,app:step
	echo >&5
	await_detached step
	finish
	wait "$tracer"
	assert_eq "$(detached)" 'detached step'
	assert_contains "$(cat "$TMP/messages")" 'budget of 5%'
}

test_detail_goes_first_and_the_top_level_span_stays_whole() {
	need_root
	need jq
	start "$(target foreign)" requests 20 5000
	attach "$workload" --usdt app:request,app:step --max-overhead 0.1 "${ONLY_PROBES[@]}" "${ROOM_FOR_ALL[@]}"
	step
	await_detached step
	step
	detach
	assert_eq "$(detached)" 'detached step'
	assert_eq "$(span step .partial)" true
	assert_eq "$(span request '[.count, .partial]')" '[40,false]'
	assert_eq "$("$TRACER" report "$TMP/trace" --json | jq -c '[.spans[] | select(.partial).name]')" \
		'["step"]'
}

test_the_top_level_span_goes_last() {
	need_root
	need jq
	start "$(target foreign)" busy 1 0
	attach "$workload" --usdt app:request,app:step --max-overhead 0.1% "${ONLY_PROBES[@]}"
	echo >&5
	await_detached request
	finish
	wait "$tracer"
	assert_eq "$(detached)" 'detached step detached request'
	assert_eq "$(jq -c '[.spans[].partial]' "$TMP/summary")" '[true,true]'
}

covered() {
	"$TRACER" export "$TMP/trace" --format ndjson |
		jq -r --arg name "$1" 'select(.name == "coverage" and .fields.of == $name).coverage'
}

has_had_a_turn() {
	[[ $(covered "$1" 2>/dev/null | paste -sd ' ') == off\ full\ off* ]]
}

test_probes_over_the_budget_take_turns_and_rates_are_estimates() {
	need_root
	need jq
	start "$(target foreign)" busy 1 0
	attach "$workload" --usdt app:request
	echo >&5
	wait_until has_had_a_turn request
	detach
	assert_eq "$(jq '.duration_ns - .budget[0].off_ns - .spans[0].covered_ns' "$TMP/summary")" 0
	grep -qE '^\*request +[0-9,]+ +~' <("$TRACER" report "$TMP/trace")
	assert_contains "$("$TRACER" explain "$TMP/trace")" 'request was traced for'
}

test_probes_come_back_when_the_load_falls() {
	need_root
	need jq
	start "$(target foreign)" requests 1 500
	attach "$workload" --usdt app:step --max-overhead 2 "${ONLY_PROBES[@]}" "${ROOM_FOR_ALL[@]}"
	printf '\n%.0s' {1..200} >&5
	wait_until has_lines '^done' 200
	wait_until grep -q 'back to step, all the time' "$TMP/messages"
	wait_until is_covered step
	step
	detach
	# shellcheck disable=SC2016 # for jq
	assert_eq "$("$TRACER" export "$TMP/trace" --format ndjson | jq -s '
		(map(select(.name == "coverage")) | last.ts_ns) as $back
		| map(select(.name == "step" and .ts_ns > $back)) | length')" 500
}

is_covered() {
	[ "$(covered "$1" 2>/dev/null | tail -n 1)" = full ]
}

test_samples_give_way_to_a_budget_that_was_given() {
	need_root
	need jq
	start "$(target foreign)" busy 0 0
	attach "$workload" --sample 5000 --max-overhead 0.05
	echo >&5
	await_detached 'CPU samples'
	detach
	assert_contains "$("$TRACER" report "$TMP/trace")" 'CPU samples were on for'
}

test_the_traps_of_bystanders_count() {
	local idle
	need_root
	need jq
	mkfifo "$TMP/silence"
	# It has a child, so its probes are not filtered by PID.
	(sleep 300 & exec "$(target foreign)" requests 1 1) <>"$TMP/silence" >"$TMP/idle" &
	idle=$!
	wait_until grep -qs ready "$TMP/idle"
	defer kill "$(pgrep -P $idle)"
	start "$(target foreign)" busy 1 0
	attach $idle --usdt app:step --max-overhead 0.1
	echo >&5
	await_detached step
	detach
	assert_eq "$(jq .events "$TMP/summary")" 0
}

# Names take the eight links of their kind in turn, so the ninth shares the first's.
test_a_late_probe_that_joins_a_detached_one_is_partial() {
	need_root
	need jq
	start "$(target foreign)" loads-late "$(target libforeign.so)"
	attach "$workload" --usdt 'app:mark*,app:call__entry' --max-overhead 0.1 "${ONLY_PROBES[@]}" "${ROOM_FOR_ALL[@]}"
	await_detached app:mark1
	step
	wait_until grep -q 'left app:call__entry off, and partial' "$TMP/messages"
	detach
	assert_eq "$(detached)" 'detached app:mark1'
	assert_contains "$("$TRACER" export "$TMP/trace" --format ndjson |
		jq -r 'select(.kind == "lost").name')" app:call__entry
}

test_our_own_spans_lose_only_their_counters() {
	need_root
	need jq
	start "$(target spans)" 1 100000
	attach "$workload" --count inner -e minor-faults --max-overhead 0.1 "${ONLY_PROBES[@]}" "${ROOM_FOR_ALL[@]}"
	step
	await_detached 'the counters of inner'
	step
	detach
	assert_eq "$(span inner '[.count, .partial, .counters["minor-faults"].spans < 200000]')" \
		'[200000,false,true]'
}

run_tests
