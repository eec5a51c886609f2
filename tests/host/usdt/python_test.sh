#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause
# The CPython profiles, against what the interpreter's own callbacks count.
. tests/lib/test.sh
. tests/host/usdt/attach.sh

copy_python() {
	need_root
	need jq /usr/bin/python3
	cp -L /usr/bin/python3 "$TMP/python"
}

# trace_work MODE OPTION...
trace_work() {
	copy_python
	start "$TMP/python" -I tests/host/usdt/collect.py "$1"
	attach "$workload" --max-overhead none "${@:2}"
	step
	detach
	finish
}

test_collections_equal_those_of_gc_callbacks() {
	trace_work plain
	assert_contains "$(cat "$TMP/messages")" 'profile python: garbage collections and imports'
	assert_contains "$(cat "$TMP/out")" 0,0,1,
	assert_eq "done $(spans 'map(select(.name == "gc").fields.generation)')" "$(tail -n 1 "$TMP/out")"
	assert_eq "$(spans 'map(select(.name == "import").fields | [.module, .found])')" '[["colorsys",1]]'
}

test_functions_are_spans_under_their_names() {
	trace_work hook --profile python-functions
	assert_eq "$(span leaf '[.count, .incomplete]') $(span branch '[.count, .incomplete]')" \
		'[200,0] [200,0]'
	assert_eq "$(spans 'map(select(.name == "leaf").depth) | unique')" '[2,3,4,5]'
	assert_lacks "$(cat "$TMP/messages")" 'does not fire'
}

test_entries_that_do_not_fire_are_pointed_out() {
	trace_work plain --profile python-functions
	[ "$(span leaf .count)" != 200 ] || skip "this CPython fires its entries without a hook"
	assert_contains "$(cat "$TMP/messages")" 'does not fire'
	assert_contains "$(cat "$TMP/messages")" sys.setprofile
}

test_a_launched_script_is_traced_from_its_start() {
	copy_python
	printf '#!/usr/bin/env python\nimport colorsys\n' >"$TMP/script"
	chmod +x "$TMP/script"
	PATH=$TMP "$TRACER" -o "$TMP/trace" --json --summary "$TMP/summary" -- script 2>"$TMP/messages"
	assert_eq "$(span import .partial)" false
	assert_eq "$(spans 'map(.fields.module) | [index("encodings"), index("colorsys")] | all')" true
}

run_tests
