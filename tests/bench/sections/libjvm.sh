# shellcheck shell=bash disable=SC2154 # lib.sh sets what is read here
# SPDX-License-Identifier: BSD-2-Clause
# Attaching to every probe of an idle JVM, and detaching. That is a whole run of `tracer -d 1ms` on
# its 531 sites.
. tests/lib/openjdk.sh

what="attaching to all of libjvm's probes, and detaching"
if [ ! -x "$JDK/bin/javac" ]; then
	skipped "$what" 'OpenJDK is not installed'
	exit
elif ! "$TRACER" check | grep -q '^ok *uprobe_multi'; then
	skipped "$what" 'the kernel has no uprobe_multi'
	exit
fi
jdk_copy "$TMP/jdk"
mkfifo "$TMP/input"
"$TMP/jdk/bin/java" -XX:-UsePerfData tests/host/usdt/Collect.java <>"$TMP/input" >"$TMP/java.log" &
await_line "$TMP/java.log" ready $!
for _ in $(rounds 5); do
	timed "$TRACER" -p $! -d 1ms --usdt 'hotspot*:*' --usdt 'hs_private:*'
	sample libjvm "$seconds"
done

state "$what" s libjvm '≤ 2'
