# shellcheck shell=bash disable=SC2154 # lib.sh sets what is read here
# SPDX-License-Identifier: BSD-2-Clause
# The peak memory of the report and of each export, for a recording and one ten times as long. They
# are self-recorded, of 10 and 100 million events.

short=$(sized 10)
for millions in "$short" $((10 * short)); do
	start recorder with_tracer env TRACER_OUTPUT="$TMP/$millions.trace"
	run recorder span $((millions * 1000000))
	# At the end of its input it exits, and finishes the file.
	input=${to[recorder]}
	exec {input}>&-
	wait "${pid[recorder]}"
	rm "$TMP"/recorder*
	timed "$TRACER" report --json "$TMP/$millions.trace"
	sample "report-$millions" "$peak_mib"
	for format in perfetto chrome ndjson ctf; do
		output=()
		[ $format != ctf ] || output=(-o "$TMP/$millions.ctf")
		timed "$TRACER" export "$TMP/$millions.trace" --format $format "${output[@]}"
		sample "$format-$millions" "$peak_mib"
		rm -rf "$TMP/$millions.ctf"
	done
done

for what in report perfetto chrome ndjson ctf; do
	compare "peak memory of $what, $millions million events" MiB "$what-$millions" \
		"$what-$short" "$short million" '≤ 1.1'
	samples[highest]=$(xargs -n1 <<<"${samples[highest]:-} ${samples[$what-$millions]}" | sort -g |
		tail -1)
done
state 'the highest of those' MiB highest '≤ 100'
