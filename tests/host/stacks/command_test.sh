#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause
# The command loads libdw only when it has a stack to unwind, and carries on without it.
. tests/lib/test.sh

# Prints the sleeps that have a stack in the workload, which are several.
sleeps() {
	"$TRACER" --ndjson -- "$(target blocks)" libc </dev/null 2>"$TMP/log" |
		jq -c 'select(.kernel_stack // "" | contains("nanosleep"))'
}

test_a_stack_is_unwound_through_libc() {
	need_root
	assert_lacks "$(readelf -d "$TRACER")" libdw
	assert_contains "$(sleeps | jq -r 'select(.user_stack_cut | not).user_stack')" $'\nmain\n'
}

test_without_libdw_stacks_are_cut_and_it_says_so_once() {
	need_root
	: >"$TMP/libdw.so.1"
	assert_eq "$(LD_LIBRARY_PATH=$TMP sleeps | jq .user_stack_cut | sort -u)" true
	assert_eq "$(grep -c 'without libdw' "$TMP/log")" 1
}

run_tests
