#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause
# tracer explain on a process or a command, with no recording made first.
. tests/lib/test.sh

test_an_interrupted_trace_is_explained_and_leaves_no_file() {
	local pid tracer
	need_root
	mkdir "$TMP/scratch"
	mkfifo "$TMP/go"
	"$(target planted)" sleep 1000 20000 <"$TMP/go" >"$TMP/said" &
	pid=$!
	exec 3>"$TMP/go"
	wait_until grep -q ready "$TMP/said"
	TMPDIR=$TMP/scratch "$TRACER" explain -p $pid -d 10m request --json --max-overhead none \
		>"$TMP/out" 2>"$TMP/errors" 3>&- &
	tracer=$!
	wait_until grep -qs attached "$TMP/errors"
	echo >&3
	wait_until grep -q 'done' "$TMP/said"
	kill -INT $tracer
	wait $tracer
	assert_eq "$(jq -c '[.name, .count]' "$TMP/out")" '["request",1000]'
	assert_contains "$(jq -c '.causes[] | select(.state == "sleep") | .stack.user' "$TMP/out")" \
		back_off
	assert_eq "$(ls -A "$TMP/scratch")" ""
}

test_a_command_is_explained_as_its_recording_is() {
	need_root
	"$TRACER" explain --json -o "$TMP/a.trace" -- "$(target planted)" sleep 300 2000 \
		</dev/null >"$TMP/out" 2>"$TMP/errors"
	assert_eq "$(jq .count "$TMP/out")" 300
	assert_eq "$(cat "$TMP/out")" "$("$TRACER" explain --json "$TMP/a.trace")"
	assert_contains "$(cat "$TMP/errors")" delayed
}

test_a_recording_is_not_taken_for_a_command_or_a_span() {
	cd "$TMP"
	echo | TRACER_OUTPUT=-a.trace "$(target spans)" 1 100 >/dev/null
	assert_eq "$("$TRACER" explain --json -- -a.trace inner | jq -c '[.name, .count]')" \
		'["inner",100]'
	assert_contains "$("$TRACER" explain ./-a.trace -p 1 2>&1 || true)" "--pid is for tracing"
	assert_contains "$("$TRACER" explain -d 5 2>&1 || true)" "needs FILE, -p PID or a command"
	assert_contains "$("$TRACER" explain -o - -- true 2>&1 || true)" "could not be read back"
}

run_tests
