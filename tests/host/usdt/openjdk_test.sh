#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause
# The OpenJDK profile, against the JVM's own logs.
. tests/lib/test.sh
. tests/lib/openjdk.sh
. tests/host/usdt/attach.sh

# Sets $java to a command. With no periodic safepoints, nothing happens while it waits for input.
prepare_java() {
	need_root
	need jq "$JDK/bin/javac"
	jdk_copy "$TMP/jdk"
	java=("$TMP/jdk/bin/java" -XX:+UseG1GC -Xmx128m -Xms128m -Xmn16m -XX:-UsePerfData
		-XX:TieredStopAtLevel=1 -XX:+UnlockDiagnosticVMOptions -XX:GuaranteedSafepointInterval=0
		"-Xlog:gc,safepoint:file=$TMP/log:timenanos" tests/host/usdt/Collect.java)
}

# logged TEXT: how many such lines the JVM wrote during the trace. Its nanoTime is our clock.
logged() {
	local window
	window=$("$TRACER" export "$TMP/trace" --format ndjson |
		jq -sr 'map(select(.name | IN("tracing_start", "tracing_stop")).ts_ns) | join(" ")')
	awk -F '[][]' -v from="${window% *}" -v to="${window#* }" -v text="$1" \
		'$2 + 0 >= from + 0 && $2 + 0 <= to + 0 && $3 ~ text { n++ } END { print n + 0 }' "$TMP/log"
}

test_collections_and_safepoints_equal_the_logs() {
	prepare_java
	printf '\n\n' | "$TRACER" -o "$TMP/trace" --json --summary "$TMP/summary" -- "${java[@]}" \
		>/dev/null 2>"$TMP/messages"
	assert_contains "$(cat "$TMP/messages")" 'profile openjdk: garbage collections, safepoints'
	(($(logged ' Pause ') > 10))
	assert_eq "$(span gc '[.count, .incomplete, .partial]')" "[$(logged ' Pause '),0,false]"
	assert_eq "$(span safepoint .count)" "$(logged 'Safepoint "')"
	assert_eq "$(spans 'map(select(.fields.operation == "G1CollectFull")) | length')" 2
	assert_eq "$(spans 'map(select(.name == "gc").depth) | unique')" '[2]'
}

test_all_its_probes_attach_with_few_descriptors() {
	prepare_java
	"$TRACER" check | grep -q '^ok *uprobe_multi' || skip "the kernel has no uprobe_multi"
	start "${java[@]}"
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
