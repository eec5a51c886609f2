#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause
# NDJSON exports, read by jq.
. tests/host/export/lib.sh

test_every_line_has_the_common_keys() {
	need jq
	export_example story ndjson
	assert_eq "$(wc -l <"$TMP/out")" 20
	assert_jq "$TMP/out" '[.ts_ns, .pid, .tid, .kind, .name, .fields] | map(type)
		| select(. != ["number", "number", "number", "string", "string", "object"])' ''
	assert_eq "$(jq -r .kind "$TMP/out" | sort -u | paste -sd ' ')" \
		'alloc counter event flow_begin flow_end lifecycle lost mark sched span'
}

test_a_span_is_one_line() {
	need jq
	export_example story ndjson
	assert_jq "$TMP/out" 'select(.name == "request")' \
		'{"blocked_ns":50000,"counters":{"cycles":null,"page-faults":42},"depth":0,"dur_ns":150000,"fields":{"sql":"SELECT 1","status":200},"file":"script.c","futex_ns":50000,"kind":"span","line":1,"name":"request","on_cpu_ns":90000,"pid":1,"run_queue_ns":10000,"self_ns":120000,"status":"complete","tid":7,"ts_ns":1000050000}'
	assert_eq "$(grep '"request"' "$TMP/out" | grep -o '"status":[0-9]\+')" '"status":200'
}

test_only_a_complete_span_has_a_duration() {
	need jq
	export_example story ndjson
	assert_jq "$TMP/out" 'select(.kind == "span") | [.name, .status, .dur_ns, .age_ns]' \
		'["accept","complete",20000,null] ["parse","complete",30000,null] ["request","complete",150000,null] ["reply","gap",null,null] ["reply","no_begin",null,null] ["shutdown","open",null,40000]'
	assert_jq "$TMP/out" 'select(.kind == "lost") | [.cause, .events]' '["overflow",12]'
}

test_values_survive_a_reader_that_keeps_doubles() {
	need jq
	export_example story ndjson
	assert_jq "$TMP/out" 'select(.name == "login") | .fields, .field_notes.user, (.field_notes.missing | type)' \
		'{"big":"18446744073709551615","key":"00ff","missing":null,"nan":"NaN","ratio":0.5,"tries":-3,"user":"ann"} "cut" "string"'
	assert_jq "$TMP/out" 'select(.name == "queued").id' '"9007199254740993" "9007199254740993"'
	assert_jq "$TMP/out" 'select(.kind == "counter").value' '3 -1'
	assert_jq "$TMP/out" 'select(.kind == "alloc") | [.count, .total_bytes, .buckets[1]]' \
		'[3,116,{"count":1,"max_bytes":127,"min_bytes":100}]'
	assert_jq "$TMP/out" 'select(.waker) | [.wait, .blocked_ns, .run_queue_ns, .waker_tid, .holder]' \
		'["futex",50000,10000,1,"hog"]'
}

test_hostile_names_stay_text() {
	local text='"a\"b\\c\n\u001b[31m</script>*/��zé'
	need jq
	export_example hostile ndjson
	assert_text "$TMP/out"
	assert_lacks "$(cat "$TMP/out")" '</script'
	assert_jq "$TMP/out" 'select(.kind == "span").name' "$text\""
	assert_jq "$TMP/out" 'select(.kind == "event") | .fields[.name]' "$text\\u0000end\""
}

test_filters_apply() {
	local spans='select(.kind == "span").name'
	need jq
	export_example story ndjson --name 'p*'
	assert_jq "$TMP/out" "$spans" '"parse"'
	export_example story ndjson --tid 1
	assert_jq "$TMP/out" "$spans" '"accept" "shutdown"'
	export_example story ndjson --slower-than 100us
	assert_jq "$TMP/out" "$spans" '"request"'
	export_example story ndjson --from 35us --to 60us
	assert_jq "$TMP/out" "$spans" '"parse" "request"'
}

test_a_sample_has_its_spans_and_stacks() {
	local samples='select(.kind == "sample")'
	need jq
	export_profile story ndjson --name parse
	assert_jq "$TMP/out" "$samples" \
		'{"cpu":1,"fields":{},"kind":"sample","name":"cpu_sample","period_ns":100000,"pid":1,"spans":["request","parse"],"tid":7,"ts_ns":1000150000,"user_stack":"decode\nparse\nmain"}'
	export_profile story ndjson --from 1400us --to 1700us --slower-than 2ms
	assert_jq "$TMP/out" "$samples | [.interrupt, .kernel_stack, .user_stack, .user_stack_cut, .stacks_lost]" \
		'[true,"net_rx",null,null,null] [null,null,"[unknown]\nview",true,null] [null,null,null,null,true] [null,null,"a;b 7\\nc\\x1b\\xff\nmain",null,null]'
}

run_tests
