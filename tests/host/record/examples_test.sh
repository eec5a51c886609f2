#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause
# The short programs in examples/, built against an installed copy as their comments say.
. tests/lib/test.sh

# build NAME PACKAGE...: installs into $TMP and builds examples/NAME.c there.
build() {
	local flags
	[ -d "$TMP/prefix" ] || MAKEFLAGS='' make -s -o all O="$BUILD" install PREFIX="$TMP/prefix"
	read -ra flags <<<"$(PKG_CONFIG_PATH=$TMP/prefix/lib/pkgconfig \
		pkg-config --cflags --libs "${@:2}")"
	cc -Wall -Wextra -Werror "examples/$1.c" "${flags[@]}" -o "$TMP/$1"
}

test_a_program_records_itself_and_another_reads_the_file() {
	build probes tracer-probe
	build read_file tracer
	assert_eq "$(TRACER_OUTPUT=$TMP/trace "$TMP/probes")" "the longest chain has 178 steps"
	"$TMP/read_file" "$TMP/trace" >"$TMP/spans"
	assert_eq "$(grep -c '^collatz' "$TMP/spans")" 1000
	assert_contains "$(cat "$TMP/spans")" "collatz start=27 steps=111: "
	assert_contains "$(tail -1 "$TMP/spans")" "search: "
	assert_contains "$("$TMP/read_file" Makefile 2>&1 || true)" "not a tracer recording"
}

test_a_program_exports_its_own_events() {
	need jq
	build watch_self tracer tracer-probe
	assert_eq "$("$TMP/watch_self" |
		jq -c '[.traceEvents[] | select(.name == "nap" and .dur >= 1000).args.round]')" \
		"[0,1,2,3,4,5,6,7,8,9]"
}

test_a_program_counts_its_own_work() {
	local output
	build counters tracer
	output=$("$TMP/counters" "Page Faults" 2>&1) || {
		assert_contains "$output" "not allowed"
		skip "$output"
	}
	[[ $output =~ ^page-faults(:u)?:\ [1-9][0-9]*$ ]] || fail "got '$output'"
	assert_contains "$("$TMP/counters" cycels 2>&1 || true)" 'did you mean "cycles"?'
}

test_a_program_watches_another() {
	need_root
	build watch_process tracer
	watch_target "$TMP/watch_process" spans 3 10
	assert_eq "$(grep -c '^batch: .* waiting for a CPU' "$TMP/seen")" 3
}

run_tests
