# shellcheck shell=bash disable=SC2154 # lib.sh sets what is read here
# SPDX-License-Identifier: BSD-2-Clause
# A parent scope while the tracer records: with the default software counters, and with one to read.

events=1000000
traps=50000
total=0
start parent with_tracer
start counted with_tracer
start clock with_nothing
start uprobe with_nothing
attach parent -e "$(IFS=,; echo "${COUNTERS[*]}")"
attach counted -e minor-faults
if has_lttng; then
	lttng_start lttng
	lttng_attach lttng "${COUNTERS[@]}"
fi
for _ in $(rounds 15); do
	take parent counted $events
	take clock span $events
	for name in counted uprobe lttng; do
		take $name counted $traps
	done
	((total += 1))
done
detach parent $((total * events))
detach counted $((total * traps))
if has_lttng; then
	lttng_detach lttng
fi

what="a parent scope's event, 3 software counters"
compare "$what" ns parent clock 'the cycle counter' '≤ 4'
compare "$what" ns parent lttng LTTng-UST
compare 'the same with a counter that is read at a trap' ns counted uprobe 'an empty uprobe' '≤ 2'
