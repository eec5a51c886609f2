#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause
# What `tracer export` does whatever the format: its arguments, its failures and its memory.
. tests/host/export/lib.sh

# refuses STATUS MESSAGE ARGUMENT...
refuses() {
	local status=0
	"$TRACER" export "${@:3}" >"$TMP/stdout" 2>"$TMP/stderr" || status=$?
	assert_contains "$(cat "$TMP/stderr")" "$2"
	assert_eq "$status $(cat "$TMP/stdout")" "$1 "
}

test_the_format_follows_from_the_name_and_output_is_standard_by_default() {
	export_example story ndjson
	"$TRACER" export "$TMP/story.trace" -o "$TMP/a.jsonl"
	cmp "$TMP/out" "$TMP/a.jsonl"
	"$TRACER" export "$TMP/story.trace" --format ndjson | cmp - "$TMP/out"
}

test_mistakes_are_refused_and_cost_no_file() {
	local trace=$TMP/story.trace
	export_example story chrome
	cp "$TMP/out" "$TMP/before"
	refuses 2 'did you mean "perfetto"' "$trace" --format perfeto
	refuses 2 'add --format' "$trace" -o "$TMP/out"
	refuses 2 'is a directory' "$trace" --format ctf
	refuses 1 'it holds other files' "$trace" --format ctf -o "$TMP"
	refuses 1 'it is not a directory' "$trace" --format ctf -o "$TMP/out"
	refuses 1 'it holds the recording' "$trace" --format ndjson -o "$trace"
	refuses 1 "$TMP/none" "$TMP/none" --format ndjson -o "$TMP/out"
	cmp "$TMP/out" "$TMP/before"
}

test_a_full_disk_is_reported() {
	local format
	"$BUILD/tests/tools/example_trace" names "$TMP/trace"
	for format in perfetto chrome ndjson; do
		refuses 1 'No space left' "$TMP/trace" --format $format -o /dev/full
	done
	ulimit -f 8
	refuses 1 'File too large' "$TMP/trace" --format ctf -o "$TMP/ctf"
}

test_nothing_to_export_empties_the_file() {
	export_example story ndjson
	export_example ties ndjson --tid 5
	assert_eq "$(wc -c <"$TMP/out")" 0
}

# Each output is larger than all the memory that its export may use.
test_exports_stream() {
	local format bytes
	need_no_sanitizer
	echo | TRACER_OUTPUT=$TMP/trace "$(target spans)" 2 300000 >/dev/null
	ulimit -d $((64 * 1024))
	for format in perfetto chrome ndjson; do
		bytes=$("$TRACER" export "$TMP/trace" --format $format | wc -c)
		((bytes > 64 << 20))
	done
	"$TRACER" export "$TMP/trace" --format ctf -o "$TMP/ctf"
	(($(wc -c <"$TMP/ctf/stream_0") > 64 << 20))
}

run_tests
