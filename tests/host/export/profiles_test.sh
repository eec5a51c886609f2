#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause
# Folded stacks, and pprof as Go's tool reads it.
. tests/host/export/lib.sh

# assert_folded 'OPTION...' LINE...
assert_folded() {
	local options
	read -ra options <<<"$1"
	export_profile story folded "${options[@]}"
	assert_eq "$(cat "$TMP/out")" "$(printf '%s\n' "${@:2}")"
}

# pprof OPTION...: its report on $TMP/out, with single spaces.
pprof() {
	need go
	HOME=$TMP go tool pprof "$@" "$TMP/out" >"$TMP/report" 2>"$TMP/errors"
	assert_eq "$(cat "$TMP/errors")" ""
	tr -s ' \n' ' ' <"$TMP/report"
}

test_a_folded_line_has_the_spans_then_the_user_then_the_kernel_frames() {
	assert_folded '' \
		'span:drain;main;flush 1' \
		'main;idle 1' \
		'span:request;[cut stack];view;[unknown] 1' \
		'span:request;[interrupt];net_rx_[k] 1' \
		'span:request;[lost stack] 1' \
		'span:request;main;qsort;libc.so.6+0x85f16 1' \
		'span:request;main;scan 3' \
		'span:request;main;scan;do_fault_[k] 1' \
		'span:request;span:parse;main;parse;decode 1' \
		'span:request;span:x:y\n;main;a:b 7\nc\x1b\xff 1'
}

test_filters_choose_the_samples() {
	assert_folded '--name parse --no-spans' 'main;parse;decode 1'
	assert_folded '--from 1150us --to 1250us' 'span:request;main;scan 1'
	assert_folded '--slower-than 2ms --to 1250us' 'span:request;main;scan 2'
	assert_folded '--slower-than 500us --to 900us --no-spans' \
		'main;parse;decode 1' 'main;qsort;libc.so.6+0x85f16 1'
	assert_folded '--slower-than 90us --name parse --name x* --no-spans' 'main;a:b 7\nc\x1b\xff 1'
	# The first sample is of a span that has lasted long enough, the second of one left open.
	assert_folded '--slower-than 2ms --from 5ms' 'span:drain;main;flush 1' 'span:request;main;scan 1'
	assert_folded '--slower-than 4400us --from 5ms' 'span:request;main;scan 1'
}

test_off_the_cpu_a_block_weighs_its_microseconds() {
	local cart='span:request;main;lock_cart;futex_wait_[k] 290'
	local stock='span:request;main;lock_stock;futex_wait_[k] 3000'
	assert_folded '--off-cpu' "$cart" "$stock"
	assert_folded '--off-cpu --slower-than 4500us' "$stock"
	assert_folded '--off-cpu --name parse' ''
	export_profile story pprof --off-cpu
	assert_contains "$(pprof -top -unit us)" 'Type: blocked'
	assert_contains "$(pprof -top -unit us)" '3000us 91.19% lock_stock'
}

test_pprof_has_binaries_addresses_lines_and_inlining() {
	local raw
	export_profile story pprof
	raw=$(pprof -raw)
	assert_contains "$raw" 'PeriodType: cpu nanoseconds Period: 100000'
	assert_contains "$raw" '0x2000 M=1 decode utf8.h:7 s=0() parse parse.c:30 s=0()'
	assert_contains "$raw" '0x85f16 M=2 libc.so.6+0x85f16'
	assert_contains "$raw" 'view /app/views.py:3'
	assert_contains "$raw" '/bin/shop abcd [FN] 2: 0x0/0xffffffffffffffff/0x0 /lib/libc.so.6 0102'
	assert_text "$TMP/report"
	assert_contains "$(pprof -top -unit us)" '300us 25.00% 25.00% 400us 33.33% scan'
	assert_contains "$(pprof -traces)" '100us [unknown] view [cut stack] ---'
	assert_contains "$(pprof -top -tagfocus span=parse)" 'accounting for 100us, 8.33%'
	assert_contains "$(pprof -top -unit us -tagfocus root_span=request)" 'accounting for 1000us'
	export_profile story pprof --from 1300us --to 1350us --no-spans
	assert_contains "$(pprof -top)" 'File: shop'
	assert_lacks "$(pprof -raw)" span
}

test_more_stacks_than_the_tables_hold_lose_nothing() {
	export_profile many folded
	assert_eq "$(awk '{ n[$1] += $2 } END { for (s in n) c[n[s]]++; for (k in c) print k, c[k] }' \
		"$TMP/out")" '2 70000'
	export_profile many pprof
	assert_contains "$(pprof -top -sample_index samples -nodefraction 0 -focus '^f(0|69999)$')" \
		'4 0.0029% main'
}

test_the_report_gives_an_address_with_its_caller() {
	need jq
	export_profile story folded
	"$TRACER" report --json "$TMP/story.samples" >"$TMP/json"
	assert_jq "$TMP/json" '.spans[0].samples.hottest[] | select(.under) | [.name, .module, .under]' \
		'["libc.so.6+0x85f16","libc.so.6","qsort"]'
}

test_an_empty_profile_says_why() {
	assert_contains "$(export_example ties folded 2>&1)" 'the recording has no CPU samples'
	assert_contains "$(export_profile story folded --tid 5 2>&1)" 'passes the filters'
	assert_contains "$(export_profile story ndjson --off-cpu 2>&1)" 'only for the formats pprof'
	assert_eq "$(export_profile story folded 2>&1)" ''
}

run_tests
