#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause
# The stacks of a JIT of which nothing is known but its perf map.
. tests/lib/test.sh

# stacks_in FUNCTION: prints each distinct stack from there on, and whether it is cut.
stacks_in() {
	grep -F "$1" "$TMP/events" | jq -r --arg name "$1" '.user_stack as $text |
		"\($text[($text | index($name)):] | gsub("\n"; " < ")): \(.user_stack_cut // false)"' |
		sort -u
}

test_only_a_function_that_sets_the_frame_pointer_is_followed() {
	need_root
	mkfifo "$TMP/input"
	"$TRACER" --ndjson --sample none -- "$(target jit)" <"$TMP/input" >"$TMP/events" 2>"$TMP/log" &
	exec 3>"$TMP/input"
	wait_until grep -qs 'first function' "$TMP/events"
	echo >&3
	wait_until grep -qs 'second function' "$TMP/events"
	exec 3>&-
	wait $!
	[[ $(stacks_in 'first function') == 'first function < run'*' < main < '*'_start: false' ]] ||
		fail "$(stacks_in 'first function')"
	assert_eq "$(stacks_in 'second function')" 'second function: true'
}

run_tests
