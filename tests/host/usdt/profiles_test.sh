#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause
# Profiles that do not fit their target: mistyped, or made for another version of it.
. tests/lib/test.sh
. tests/host/usdt/attach.sh

# launch OPTION... -- COMMAND...
launch() {
	need_root
	need jq
	"$TRACER" -e minor-faults -o "$TMP/trace" --json --summary "$TMP/summary" "$@" </dev/null \
		>"$TMP/out" 2>"$TMP/messages"
}

# imitate [FLAG]: builds $TMP/program.
imitate() {
	echo '#include <sys/sdt.h>' | gcc -E - >/dev/null 2>&1 || skip "<sys/sdt.h> is not installed"
	gcc -O2 -rdynamic -s "$@" -x c tests/host/usdt/versions.c.in -o "$TMP/program"
}

said() {
	assert_contains "$(cat "$TMP/messages")" "$1"
}

test_buffer_reads_have_their_hit_in_postgresql_15_and_16() {
	local version
	for version in 15 16; do
		imitate -DPOSTGRESQL=$version
		launch --profile postgresql-buffers -- "$TMP/program"
		assert_eq "$(spans 'map(select(.name == "buffer-read").fields | [.relation, .block, .hit])')" \
			'[[16384,1,0],[16384,2,1],[16384,3,0]]'
		assert_lacks "$(cat "$TMP/messages")" warning
	done
}

test_batched_buffer_reads_are_refused_with_a_remedy_that_works() {
	local remedy
	imitate -DPOSTGRESQL=17
	launch --profile postgresql-buffers -- "$TMP/program" && fail "it was not refused"
	said 'PostgreSQL 17 and later read blocks in batches'
	read -ra remedy < <(grep -o -e '--usdt .*' "$TMP/messages")
	launch "${remedy[@]}" -- "$TMP/program"
	assert_eq "$("$TRACER" export "$TMP/trace" --format ndjson |
		jq -sc 'map(select(.kind == "mark").fields.hit)')" '[0,1,0]'
	launch -- "$TMP/program"
	assert_eq "$(spans 'map(.name)')" '["lock-wait","lwlock-wait","checkpoint","query"]'
}

test_a_profile_puts_words_to_numbers_and_says_where_it_cannot() {
	imitate -DPOSTGRESQL=15
	cat >"$TMP/profile" <<-END
		span  lock=postgresql:lock__wait__start,postgresql:lock__wait__done
		arg   postgresql:lock__wait__start:mode=arg5
		arg   postgresql:lock__wait__start:table=arg1
		waits lock={mode} on {table} {unknown} {
		words mode=none, reading
		words table=first,second
		span  latch=postgresql:lwlock__wait__start,postgresql:lwlock__wait__done
		arg   postgresql:lwlock__wait__start:name=str(arg0)
		waits latch={name}
	END
	launch --profile "$TMP/profile" -- "$TMP/program"
	assert_eq "$(spans 'map(select(.name == "lock" or .name == "latch").fields.waits_for)')" \
		'["reading on 16384 {unknown} {",null]'
	said "'waits latch' is left out"
}

test_a_probe_with_other_arguments_is_not_misread() {
	imitate -DPOSTGRESQL=99
	launch --profile postgresql-buffers -- "$TMP/program" && fail "it was not refused"
	said 'postgresql:buffer__read__start has 8 arguments, and it expects 6,7'
	launch -- "$TMP/program"
	said 'the profile postgresql does not fit'
	assert_eq "$(spans length)" 0
}

test_a_cpython_without_function_probes_is_explained() {
	imitate
	launch --profile python-functions -- "$TMP/program"
	said 'CPython 3.12 to 3.14 have no function probes'
	assert_eq "$(grep -c warning "$TMP/messages") $(spans 'map(.name)')" '1 ["import","gc"]'
}

test_each_mistyped_name_gets_a_suggestion() {
	printf '%s\n' 'span serve=app:request__start,app:request__done' 'top sreve' \
		'span part=app:step__start,app:step__dnoe' 'arg app:reqest__start:n=arg0' \
		'usdt app:query' 'nests qeury' 'top query' >"$TMP/profile"
	launch --profile "$TMP/profile" -- "$(target foreign)" requests 1 1
	said "line 2: no span is called 'sreve'; did you mean 'serve'?"
	said "line 3: no probe matches 'app:step__dnoe'; did you mean 'app:step__done'?"
	said "line 4: no probe matches 'app:reqest__start'; did you mean 'app:request__start'?"
	said "line 6: no span is called 'qeury'; did you mean 'query'?"
	assert_eq "$(grep -c ', line ' "$TMP/messages")" 4
}

test_a_profile_that_matches_nothing_fails_at_the_attach() {
	need_root
	echo 'usdt app:reqest__start' >"$TMP/profile"
	start "$(target foreign)" requests 1 1
	"$TRACER" -p "$workload" --profile "$TMP/profile" 2>"$TMP/messages" 5>&- && fail "it attached"
	said "did you mean 'app:request__start'?"
}

test_a_profile_can_promote_a_span_of_one_that_it_includes() {
	imitate -DPOSTGRESQL=15
	printf '%s\n' 'include postgresql' 'top lock-wait  # for its counters' >"$TMP/profile"
	launch --profile "$TMP/profile" -- "$TMP/program"
	assert_eq "$(span lock-wait '.counters["minor-faults"].spans > 0')" true
	assert_eq "$(span lwlock-wait '.counters["minor-faults"].spans > 0')" false
}

run_tests
