# shellcheck shell=bash disable=SC2154,SC2016 # lib.sh sets variables, and rows are Markdown
# SPDX-License-Identifier: BSD-2-Clause
# What the scheduler's hooks add to a context switch: of the target, and of any other process.

switches=$(sized 200000)

# switch NAME SERIES: the workload gives the CPU time of one of its two threads.
switch() {
	run "$1" switch "$switches"
	sample "$2" "2 * $cpu_ns"
}

start target with_tracer
start other with_tracer
start twin target
for _ in $(rounds 7); do
	switch other untraced
	attach target -e none --stacks-above none
	switch target no-stacks
	detach target 0
	attach target -e none
	switch target stacks
	detach target 0
	attach target
	switch other other
	switch target target
	sample rate "1e6 / $wall_ns"
	detach target 0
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
compare 'a context switch of the target, with counters and stacks' ns target untraced 'no tracer'
compare 'the same with `-e none`' ns stacks untraced 'no tracer'
compare 'the same with `-e none --stacks-above none`' ns no-stacks untraced 'no tracer'
state 'a target that only switches, with no loss' 'thousand switches/s' rate '≥ 100'
state "a buffered event of another process that runs the target's file, when probes are not filtered by PID" \
	ns twin
