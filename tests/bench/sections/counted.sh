# shellcheck shell=bash disable=SC2154 # lib.sh sets what is read here
# SPDX-License-Identifier: BSD-2-Clause
# A counted event with three software counters, while the tracer records.

events=50000
total=0
start counted with_tracer
start uprobe with_nothing
attach counted -e "$(IFS=,; echo "${COUNTERS[*]}")"
if has_lttng; then
	lttng_start lttng
	lttng_attach lttng "${COUNTERS[@]}"
fi
for _ in $(rounds 15); do
	for name in counted uprobe lttng; do
		take $name counted $events
	done
	((total += events))
done
detach counted $total
if has_lttng; then
	lttng_detach lttng
fi

compare 'a counted event, 3 software counters' ns counted uprobe 'an empty uprobe' '≤ 2'
compare 'a counted event, 3 software counters' ns counted lttng LTTng-UST '≤ 0.6'
