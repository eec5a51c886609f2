# shellcheck shell=bash
# SPDX-License-Identifier: BSD-2-Clause
# Series of samples, and the rows that compare them.

declare -A samples

# calc EXPRESSION
calc() {
	awk "BEGIN { printf \"%.10g\n\", $1 }"
}

# holds CONDITION
holds() {
	awk "BEGIN { exit !($1) }"
}

# sample SERIES EXPRESSION
sample() {
	samples[$1]+="$(calc "$2") "
}

# quantile SERIES FRACTION
quantile() {
	xargs -n1 <<<"${samples[$1]}" | sort -g | awk -v q="$2" '{ v[NR - 1] = $1 }
		END { at = q * (NR - 1); i = int(at); printf "%.10g\n", v[i] + (at - i) * (v[i + 1] - v[i]) }'
}

median() {
	quantile "$1" 0.5
}

# Three digits, and never an exponent.
digits() {
	awk -v x="$1" 'BEGIN { a = x < 0 ? -x : x
		printf "%." (a >= 100 || a == int(a) ? 0 : a >= 10 ? 1 : a >= 1 ? 2 : 3) "f", x }'
}

# figure SERIES UNIT
figure() {
	printf '%s %s' "$(digits "$(median "$1")")" "$2"
	[[ ${samples[$1]} != *' '?* ]] ||
		printf ' (%s–%s)' "$(digits "$(quantile "$1" 0.25)")" "$(digits "$(quantile "$1" 0.75)")"
}

# verdict VALUE TARGET SERIES...: a target is "≤ N", "≥ N" or empty. A cost with loss proves nothing.
verdict() {
	local series condition="$1 ${2/≤/<=}"
	for series in "${@:3}"; do
		series=${series%.*}
		[ "${lost[$series]:-0}" = 0 ] && continue
		echo "void: $series lost ${lost[$series]} events"
		return
	done
	[ -n "$2" ] || return 0
	holds "${condition/≥/>=}" && echo met || echo '**missed**'
}

row() {
	printf '| %s ' "$@"
	echo '|'
}

# skipped WHAT REASON
skipped() {
	row "$1" '' '' '' '' "skipped: $2"
}

# compare WHAT UNIT OURS THEIRS THEIR_NAME [TARGET]: OURS and THEIRS are series.
compare() {
	local ratio
	if [ -z "${samples[$4]:-}" ]; then
		row "$1" "$(figure "$3" "$2")" "$5" '' "${6:-}" "skipped: $5 is not installed"
		return
	fi
	ratio=$(calc "$(median "$3") / $(median "$4")")
	row "$1" "$(figure "$3" "$2")" "$5: $(figure "$4" "$2")" "$(digits "$ratio")" "${6:-}" \
		"$(verdict "$ratio" "${6:-}" "$3" "$4")"
}

# state WHAT UNIT SERIES [TARGET]
state() {
	row "$1" "$(figure "$3" "$2")" '' '' "${4:+$4 $2}" "$(verdict "$(median "$3")" "${4:-}" "$3")"
}
