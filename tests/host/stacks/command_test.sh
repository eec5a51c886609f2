#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause
# The command's stacks.
. tests/lib/test.sh

# Prints the sleeps that have a stack in the workload, which are several.
sleeps() {
	"$TRACER" --ndjson -- "$(target blocks)" libc </dev/null 2>"$TMP/log" |
		jq -c 'select(.kernel_stack // "" | contains("nanosleep"))'
}

test_a_stack_is_unwound_through_libc() {
	need_root
	assert_contains "$(sleeps | jq -r 'select(.user_stack_cut | not).user_stack')" $'\nmain\n'
}

run_tests
