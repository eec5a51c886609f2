# shellcheck shell=bash disable=SC2154 # lib.sh sets what is read here
# SPDX-License-Identifier: BSD-2-Clause
# A --func span with three software counters, while the tracer records.

events=20000
total=0
start function with_function
start uprobes with_function env EMPTY_UPROBES=1
attach function -e "$(IFS=,; echo "${COUNTERS[*]}")" --func function:bench_function
for _ in $(rounds 15); do
	for name in function uprobes; do
		run $name counted $events
		sample $name "$(calc "2 * $cpu_ns")"
	done
	((total += events))
done
detach function $total

compare 'a --func span, 3 software counters' ns function uprobes 'two empty uprobes' '≤ 1.4'
