# shellcheck shell=bash disable=SC2154,SC2016 # lib.sh sets variables, and rows are Markdown
# SPDX-License-Identifier: BSD-2-Clause
# What the hooks add to a context switch and to a page fault: of the target, and of any other process.

switches=$(sized 200000)
faults=$(sized 100000)

# switch NAME SERIES: the workload gives the CPU time of one of its two threads.
switch() {
	run "$1" switch "$switches"
	sample "$2" "2 * $cpu_ns"
}

# fault NAME SERIES
fault() {
	run "$1" fault "$faults"
	sample "$2" "$cpu_ns"
}

start target with_tracer
start other with_tracer
start twin target
for _ in $(rounds 7); do
	switch other untraced
	fault other untraced-fault
	with_empty_hooks switch other floor
	attach target -e none --stacks-above none
	switch target no-stacks
	detach target 0
	attach target
	fault other other-fault
	fault target target-fault
	switch other other
	switch target target
	sample rate "1e6 / $wall_ns"
	detach target 2
	lost[rate]=$((${lost[rate]:-0} + $(jq '[.loss[].gaps] | add // 0' "$TMP/target.json")))
done
# A target with children has its probes attached for every process that runs the same file.
mkfifo "$TMP/never"
start family target sh -c 'cat "$0" & exec "$1"' "$TMP/never"
attach family
for _ in $(rounds 7); do
	take twin span 1000000
done
: >"$TMP/never"
detach family 0

compare 'a context switch of a process that is not the target' ns other untraced 'no tracer'
compare 'a context switch of the target' ns target untraced 'no tracer' '≤ 1.1'
compare 'the same with `-e none --stacks-above none`' ns no-stacks untraced 'no tracer'
compare 'the same with programs that return at once, which is the least that it can cost' ns floor \
	untraced 'no tracer'
compare 'a page fault of a process that is not the target' ns other-fault untraced-fault 'no tracer'
compare 'a page fault of the target' ns target-fault untraced-fault 'no tracer'
state 'a target that only switches, with no loss' 'thousand switches/s' rate '≥ 100'
state "a buffered event of another process that runs the target's file, when probes are not filtered by PID" \
	ns twin
