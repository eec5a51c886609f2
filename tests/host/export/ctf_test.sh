#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause
# CTF exports, read by babeltrace2.
. tests/host/export/lib.sh

# Leaves an event a line in $TMP/text. Any warning fails.
read_trace() {
	need babeltrace2
	babeltrace2 --log-level=WARNING --clock-gmt --clock-date --no-delta "$TMP/out" \
		>"$TMP/text" 2>"$TMP/errors"
	assert_eq "$(cat "$TMP/errors")" ""
}

test_every_event_is_there_with_its_values() {
	local text
	export_example story ctf
	read_trace
	# The 20 lines of NDJSON, and the begins of the four spans that have both ends there.
	assert_eq "$(wc -l <"$TMP/text")" 24
	text=$(cat "$TMP/text")
	assert_contains "$text" '[2026-01-01 00:00:00.000200000] span_end:request: { pid = 1, tid = 7 }, { sql = "SELECT 1", field_status = 200, page_faults = 42, cycles = { null = "not measured" }, dur_ns = 150000, status = "complete",'
	assert_contains "$text" 'tries = -3, ratio = 0.5, nan = nan, big = 18446744073709551615, key_length = 2, key = [ [0] = 0x0, [1] = 0xFF ]'
	assert_contains "$text" 'span_end:reply: { pid = 1, tid = 7 }, { status = "gap", depth = 0 }'
	assert_contains "$text" 'lost: { pid = 1, tid = 7 }, { cause = "overflow", events = 12,'
	assert_contains "$text" '[1] = { min_bytes = 100, max_bytes = 127, count = 1 }'
}

test_a_real_program_s_events_are_all_counted() {
	echo | TRACER_OUTPUT=$TMP/trace "$(target spans)" 3 5000 >/dev/null
	"$TRACER" export "$TMP/trace" --format ctf -o "$TMP/out"
	read_trace
	assert_eq "$(grep -c ' span_\(begin\|end\):' "$TMP/text")" $((3 * (2 + 4 * 5000)))
	assert_eq "$(grep -vc ' lifecycle:' "$TMP/text")" \
		"$("$TRACER" report "$TMP/trace" --json | jq .events)"
}

test_hostile_names_stay_text() {
	export_example hostile ctf
	read_trace
	assert_text "$TMP/out/metadata"
	assert_text "$TMP/text"
	assert_eq "$(wc -l <"$TMP/text")" 5
	assert_contains "$(cat "$TMP/text")" 'span_end:a"b\c\n\x1b[31m</script>*/\xff\xc3zé: '
	assert_contains "$(cat "$TMP/text")" '�end", a_b = 1, a_b_2 = 2, struct = 3, 9 = 4, x_length = 1, x = [ [0] = 0x5 ], x_length_2 = 6 }'
}

test_events_past_the_last_class_share_one() {
	export_example names ctf
	assert_eq "$(grep -c '^event {' "$TMP/out/metadata")" 32769
	assert_eq "$(tail -c 100 "$TMP/out/stream_0" | tr '\0' ' ' | grep -ao 'mark m32999 {}')" \
		'mark m32999 {}'
}

test_an_earlier_export_is_replaced_whole() {
	export_example story ctf
	cp "$TMP/out/stream_0" "$TMP/out/stream_1"
	export_example hostile ctf
	read_trace
	assert_eq "$(wc -l <"$TMP/text")" 5
}

test_an_export_with_no_events_reads() {
	export_example ties ctf --tid 5
	read_trace
	assert_eq "$(cat "$TMP/text")" ""
}

run_tests
