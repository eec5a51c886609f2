# shellcheck shell=bash disable=SC2154,SC2016 # lib.sh sets variables, and rows are Markdown
# SPDX-License-Identifier: BSD-2-Clause
# Plain spans with random gaps that average 1 µs: their size on disk, and how quickly they are read.

events=$(sized 5000000)
start ours with_tracer
attach ours -e none
run ours gaps "$events"
detach ours "$events"
sample ours "$(stat -c %s "$TMP/ours.trace") / $events"
if has_lttng; then
	lttng_start lttng
	lttng_attach lttng
	run lttng gaps "$events"
	lttng_detach lttng
	sample lttng "$(du -sb "$TMP/lttng.ctf" | cut -f1) / $events"
fi
for _ in $(rounds 5); do
	timed "$TRACER" report "$TMP/ours.trace"
	sample report "$events / $seconds / 1e6"
	if has_lttng && command -v babeltrace2 >/dev/null; then
		timed babeltrace2 -o dummy "$TMP/lttng.ctf"
		sample babeltrace "$events / $seconds / 1e6"
	fi
done

state 'an event on disk' bytes ours '≤ 3'
compare 'an event on disk' bytes ours lttng LTTng-UST
compare '`report` reads' 'million events/s' report babeltrace 'babeltrace2 on LTTng-UST' '≥ 10'
