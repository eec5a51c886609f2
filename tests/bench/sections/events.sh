# shellcheck shell=bash disable=SC2154 # lib.sh sets what is read here
# SPDX-License-Identifier: BSD-2-Clause
# An idle probe, and a buffered event while the tracer records.

# The bytes from a function's entry to its first return: the way through it while nobody traces.
idle_bytes() {
	objdump -d --insn-width=16 --disassemble="$1" "$TMP/idle" |
		awk -F'\t' 'NF >= 3 { gsub(/ /, "", $2); bytes += length($2) / 2 }
			$3 ~ /^ret/ && !done++ { print bytes }'
}

events=1000000
start idle with_tracer
start clock with_nothing
start buffered with_tracer
attach buffered
if has_lttng; then
	lttng_start lttng-idle
fi
for _ in $(rounds 15); do
	take idle span 100000000
	take lttng-idle span 100000000
done
if has_lttng; then
	lttng_start lttng
	lttng_attach lttng
	run lttng span $events
fi
if has_tracy; then
	tracy_start tracy
	# Its queue takes its memory in the first runs.
	for _ in 1 2 3; do
		run tracy span $events
		sleep 0.1
	done
fi
run buffered span $events
total=$events
for _ in $(rounds 21); do
	for name in buffered clock tracy lttng; do
		take $name span $events
	done
	((total += events))
done
detach buffered $total
if has_lttng; then
	lttng_detach lttng
fi
sample hot "$(idle_bytes with_span) - $(idle_bytes without_span)"

compare 'an idle probe' ns idle lttng-idle LTTng-UST '≤ 1'
state 'the hot code of an idle span, both ends' bytes hot
compare 'a buffered event, recorded' ns buffered clock 'the cycle counter' '≤ 1.5'
compare 'a buffered event, recorded' ns buffered tracy Tracy '≤ 0.8'
compare 'a buffered event, recorded' ns buffered lttng LTTng-UST '≤ 1/7'
compare 'the cycle counter alone, which is the least that an event can cost' ns clock lttng LTTng-UST
