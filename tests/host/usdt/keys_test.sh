#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause
# Foreign spans that pair by a key.
. tests/lib/test.sh
. tests/host/usdt/attach.sh

launch() {
	need_root
	need jq
	"$TRACER" -o "$TMP/trace" --json --summary "$TMP/summary" "$@" -- "$(target foreign)" \
		overlapping 2>"$TMP/messages"
}

test_instances_overlap_and_change_threads() {
	launch --usdt 'app:job__*' --key 'job = arg0, arg1' \
		--span file=app:opened,app:closed --key 'file=str(arg0)'
	assert_eq "$(spans 'map(select(.name == "job") | [.fields.arg1, .fields.end_arg0])')" \
		'[[20,200],[10,100],[31,300]]'
	assert_eq "$(spans 'map(select(.name == "file").fields.arg1)')" '[2,1]'
	# One job's key was used again, and one had no begin. One file's name was NULL.
	assert_eq "$(span job .incomplete) $(span file .incomplete)" "2 1"
	assert_eq "$(span job '[.unknown_ns == .wall_ns.total, .async.waiting_ns, .counters]')" \
		'[true,null,{}]'
}

test_a_profile_has_keys_that_need_no_fields() {
	printf '%s\n' 'span file=app:opened,app:closed' 'arg file:name=str(arg0)' 'key file=str(arg0)' \
		'span job=app:job__start,app:job__done' 'key job=arg5' 'key jbo=arg0' >"$TMP/profile"
	launch --profile "$TMP/profile" --no-fields
	assert_eq "$(spans 'map([.name, .fields.name])')" '[["file",null],["file",null]]'
	assert_contains "$(cat "$TMP/messages")" "the key of 'job' cannot be read at app:job__start"
	assert_contains "$(cat "$TMP/messages")" "line 6: no span is called 'jbo'; did you mean 'job'?"
}

test_a_key_that_is_not_understood_is_refused() {
	local key
	need_root
	for key in job job=ret 'job=arg0,str(arg1)' job=arg0,arg1,arg2 =arg0; do
		assert_contains "$("$TRACER" --usdt 'app:*' --key "$key" -- true 2>&1 || true)" \
			"--key '$key' is not understood"
	done
}

run_tests
