#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause
# explain names the function behind a tail in real programs, and none where there is no tail.
. tests/lib/test.sh
. tests/lib/postgres.sh
. tests/host/usdt/attach.sh

# Otherwise the machine's other work may well be the largest cause, and rightly be ranked first.
need_real_time() {
	chrt -f 2 true 2>/dev/null || skip "the real-time scheduling class is not allowed here"
}

explain() {
	"$TRACER" explain "$TMP/trace" "$@" | tee "$TMP/text"
	"$TRACER" explain "$TMP/trace" "$@" --json >"$TMP/json"
}

# plant CAUSE REQUESTS OPTION...
plant() {
	need_root
	need jq
	need_real_time
	start "$(target hotspots)" "$1" "$2"
	attach "$workload" -e none "${@:3}"
	step
	detach
	finish
	explain request
}

# first FILTER: applies a jq filter to the first call path of the first cause.
first() {
	jq -cr ".causes[0].code.paths[0] | $1" "$TMP/json"
}

assert_says() {
	assert_contains "$(jq -r '.causes[0].text' "$TMP/json")" "$1"
	assert_contains "$(cat "$TMP/text")" "$1"
}

assert_no_function() {
	assert_eq "$(jq '[.causes[], .worst[].cause | .code.paths[]?.frames[]] | length' "$TMP/json")" 0
}

test_a_function_with_no_frame_pointers() {
	plant function 2000
	assert_says 'on CPU, in request, in apply_filters > match_pattern'
	assert_eq "$(jq '.causes[0].code | .paths[0].samples > .samples * 0.7' "$TMP/json")" true
	"$TRACER" report "$TMP/trace" --html "$TMP/page" >/dev/null
	grep -q 'in apply_filters[^<]* &#62; match_pattern' "$TMP/page"
}

test_a_library_call_is_named_with_its_caller() {
	plant library 2000
	assert_eq "$(first '.frames[0].name')" find_boundary
	assert_contains "$(first '.frames[1].name')" strverscmp
	assert_contains "$(first '.frames[1].binary')" libc.so
}

test_what_the_holder_of_a_lock_ran() {
	plant lock 2000
	assert_says 'waiting on a lock or condition, in request, behind "compactor"'
	assert_says 'in compact, running '
	assert_eq "$(first '.frames[-1].name')" rebuild_index
}

test_page_faults_are_told_as_such() {
	plant faults 2000
	assert_says ', in page faults ('
	assert_eq "$(first '[.frames[-1].name, .kernel]')" '["touch_pages","page_faults"]'
}

test_a_system_call_is_named() {
	plant syscall 2000
	assert_says ', in the system call getrandom ('
	assert_eq "$(first '.frames[0].name')" make_keys
}

# Its spans are so short that the slowest are those that a sample interrupted.
test_a_healthy_run_names_no_function() {
	plant nothing 30000 --sample 2000
	assert_no_function
	# With the line drawn so low, there is a cause to look for a function in.
	explain request --slower-than "$(jq '.wall_ns.p50 * 1.02 | floor' "$TMP/json")ns"
	assert_eq "$(jq '[.causes[].code.samples] | add > 0' "$TMP/json")" true
	assert_no_function
}

test_a_trace_without_samples_says_how_to_get_them() {
	plant function 2000 --sample none
	assert_contains "$(cat "$TMP/text")" 'no CPU samples: record with --sample'
	assert_eq "$(jq -r '.causes[0].code.verdict' "$TMP/json")" not_sampled
}

test_an_unindexed_query_on_postgresql() {
	need_root
	need jq "$PG_BIN/postgres" "$PG_BIN/psql"
	need_real_time
	postgres_start "$TMP"
	defer postgres_stop
	"$PG_BIN/psql" -Xq -c 'create table t (id int primary key, n int)' \
		-c 'insert into t select i, i from generate_series(1, 200000) i' -c 'vacuum analyze t' \
		-c 'alter database postgres set max_parallel_workers_per_gather = 0'
	chrt -f -p 1 "$postmaster"
	attach "$postmaster" --max-overhead none
	seq 3000 | awk '{ print "select * from t where", $1 % 100 ? "id" : "n", "=", $1 ";" }' |
		"$PG_BIN/psql" -Xq >/dev/null
	detach
	explain query
	assert_says 'on CPU, in query, in '
	assert_says ExecScan
	assert_contains "$(cat "$TMP/text")" heap_getnextslot
}

run_tests
