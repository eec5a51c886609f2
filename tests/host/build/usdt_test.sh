#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause
# Each site is a real USDT, which other tools see and fire.
. tests/lib/test.sh

test_readelf_lists_each_site_with_a_semaphore() {
	local notes name
	notes=$(readelf -n "$(target macros)")
	for name in request__{begin,end} parse__{begin,end} query__{begin,end} gc__{begin,end} \
		annotate cache_miss heap_words queued__{send,receive} heap__{alloc,flush} login bare; do
		assert_contains "$notes" "Provider: tracer"$'\n'"    Name: $name"$'\n'
	done
	assert_lacks "$notes" "Semaphore: 0x0000000000000000"
}

test_bpftrace_fires_a_site_and_reads_its_arguments() {
	local program
	need bpftrace
	need_root
	program=$(target macros)
	bpftrace -c "$program" -e "usdt:$program:tracer:login {
		printf(\"login %s %d\\n\", str(arg0), arg1); }" </dev/null >"$TMP/out" 2>&1 ||
		fail "$(cat "$TMP/out")"
	assert_eq "$(grep '^login' "$TMP/out")" "login ada -3"
}

test_bpftrace_fires_the_end_of_a_scope_alone() {
	local program
	need bpftrace
	need_root
	program=$(target macros)
	bpftrace -c "$program" -e "usdt:$program:tracer:parse__end { printf(\"ended\\n\"); }" \
		</dev/null >"$TMP/out" 2>&1 || fail "$(cat "$TMP/out")"
	assert_eq "$(grep -c '^ended' "$TMP/out")" 1
}

run_tests
