#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause
# The OpenJDK profile, against the JVM's own logs.
. tests/lib/test.sh
. tests/lib/openjdk.sh
. tests/host/usdt/attach.sh

# With no periodic safepoints, nothing happens while the program waits for input.
start_java() {
	need_root
	need jq "$JDK/bin/javac"
	jdk_copy "$TMP/jdk"
	start "$TMP/jdk/bin/java" -XX:+UseG1GC -Xmx128m -Xms128m -Xmn16m -XX:-UsePerfData \
		-XX:TieredStopAtLevel=1 -XX:+UnlockDiagnosticVMOptions -XX:GuaranteedSafepointInterval=0 \
		"-Xlog:gc,safepoint:file=$TMP/log:timenanos" tests/host/usdt/Collect.java
	grep -q "$TMP/jdk/lib/server/libjvm.so" "/proc/$workload/maps"
}

# logged TEXT: how many such lines the JVM wrote since the trace began. Its nanoTime is our clock.
logged() {
	local start_ns
	start_ns=$("$TRACER" export "$TMP/trace" --format ndjson |
		jq -s 'map(select(.name == "tracing_start").ts_ns)[0]')
	awk -F '[][]' -v from="$start_ns" -v text="$1" '$2 + 0 >= from + 0 && $3 ~ text { n++ }
		END { print n + 0 }' "$TMP/log"
}

test_collections_and_safepoints_equal_the_logs() {
	start_java
	attach "$workload" --max-overhead none
	step
	step
	# The log's line follows the safepoint's end, so the program may have run on before it.
	wait_until awk '/Safepoint "ThreadDump"/ { n++ } END { exit n < 2 }' "$TMP/log"
	detach
	assert_contains "$(cat "$TMP/messages")" 'profile openjdk: garbage collections, safepoints'
	(($(logged ' Pause ') > 10))
	assert_eq "$(span gc '[.count, .incomplete]')" "[$(logged ' Pause '),0]"
	assert_eq "$(span safepoint '[.count, .incomplete]')" "[$(logged 'Safepoint "'),0]"
	assert_eq "$(spans 'map(select(.fields.operation == "G1CollectFull")) | length')" 2
	assert_eq "$(spans 'map(select(.name == "gc").depth) | unique')" '[2]'
	finish
}

test_all_its_probes_attach_with_few_descriptors() {
	start_java
	"$TRACER" check | grep -q '^ok *uprobe_multi' || skip "the kernel has no uprobe_multi"
	(($("$TRACER" list "$workload" | grep -c hotspot) > 500))
	ulimit -n 128
	attach "$workload" --max-overhead 100 --usdt 'hotspot*:*' --usdt 'hs_private:*'
	step
	detach
	assert_eq "$(span gc .count)" "$(logged ' Pause ')"
	(($(jq '.spans | length' "$TMP/summary") > 5))
	finish
}

run_tests
