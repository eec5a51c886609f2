#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause
# What `make demo` runs, for a second and on copies.
. tests/lib/test.sh

test_the_demo_ends_by_explaining_the_example_server() {
	local output

	need_root
	mkdir "$TMP/examples"
	cp "$TRACER" "$TMP"
	cp "$BUILD/examples/server" "$TMP/examples"
	output=$(examples/demo.sh "$TMP" 1.5)
	assert_contains "$output" "queue-depth"
	assert_contains "${output##*tracer explain}" 'waiting in flow "queued"'
	assert_contains "${output##*tracer explain}" "worst instances"
	assert_contains "$(cat "$TMP/demo.html")" "A typical one"
}

run_tests
