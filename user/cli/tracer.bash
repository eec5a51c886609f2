# shellcheck shell=bash
# SPDX-License-Identifier: BSD-2-Clause
# Completion for tracer(1). Subcommands and options come from its --help, so they cannot go stale.

# Adds the words of $1 that start with $2, each after the prefix $3.
_tracer_offer() {
	mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -P "${3-}" -W "$1" -- "$2")
}

_tracer_files() {
	compopt -o filenames 2>/dev/null
	mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -f -- "$1")
}

_tracer_pids() {
	local pids=(/proc/[0-9]*)
	_tracer_offer "${pids[*]#/proc/}" "$1"
}

# Completes $2 as the kind of value that --help calls $1.
_tracer_value() {
	local counters='none cycles instructions cache-references cache-misses branches
		branch-misses ref-cycles page-faults minor-faults major-faults context-switches
		cpu-migrations task-clock'
	local profiles='none openjdk postgresql postgresql-buffers postgresql-phases python
		python-functions ruby'
	case $1 in
	DIR | FILE | OUT | PATH | PROGRAM) _tracer_files "$2" ;;
	NAME) _tracer_offer "$(cat /proc/[0-9]*/comm 2>/dev/null | grep -x '[[:alnum:]_.@+-]*')" "$2" ;;
	PID) _tracer_pids "$2" ;;
	FORMAT) _tracer_offer 'perfetto chrome ctf ndjson otlp pprof folded' "$2" ;;
	'LIST|none') _tracer_offer "$counters" "${2##*,}" "${2%"${2##*,}"}" ;;
	'auto|all|none') _tracer_offer 'auto all none' "$2" ;;
	'NAME|none') _tracer_offer "$profiles" "$2" ;;
	*'|none') _tracer_offer none "$2" ;;
	esac
}

# Completes the command that starts at word $1.
_tracer_launched() {
	if declare -F _command_offset >/dev/null; then
		_command_offset "$1"
	elif ((COMP_CWORD == $1)); then
		mapfile -t COMPREPLY < <(compgen -c -- "${COMP_WORDS[COMP_CWORD]}")
	else
		_tracer_files "${COMP_WORDS[COMP_CWORD]}"
	fi
}

_tracer() {
	local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]}
	local subcommand='' subcommands='' options='' line i
	local option_line='^ +((-[a-zA-Z]), )?(--[a-z-]+)( ([^ ]+))?'
	COMPREPLY=()

	((COMP_CWORD > 1)) && [[ ${COMP_WORDS[1]} != -* ]] && subcommand=${COMP_WORDS[1]}
	for ((i = 1; i < COMP_CWORD; i++)); do
		if [[ ${subcommand:-explain} == explain && ${COMP_WORDS[i]} == -- ]]; then
			_tracer_launched $((i + 1))
			return
		fi
	done
	# Bash makes three words of --option=value.
	[[ $before == = ]] && before=${COMP_WORDS[COMP_CWORD - 2]}
	[[ $word == = ]] && word=

	while IFS= read -r line; do
		if [[ $line =~ ^\ +tracer\ ([a-z]+) ]]; then
			[[ $subcommands == *" ${BASH_REMATCH[1]}"* ]] || subcommands+=" ${BASH_REMATCH[1]}"
		elif [[ $line =~ $option_line ]]; then
			options+=" ${BASH_REMATCH[3]}"
			if [[ ${BASH_REMATCH[5]} && $before &&
				($before == "${BASH_REMATCH[2]}" || $before == "${BASH_REMATCH[3]}") ]]; then
				_tracer_value "${BASH_REMATCH[5]}" "$word"
				return
			fi
		fi
	done < <("$1" help ${subcommand:+"$subcommand"} 2>/dev/null)

	if [[ $word == -* || (-z $subcommand && $COMP_CWORD -gt 1) ]]; then
		_tracer_offer "$options" "$word"
	elif [[ -z $subcommand ]]; then
		_tracer_offer "$subcommands" "$word"
	elif [[ $subcommand == check || ($subcommand == list && $word == [0-9]*) ]]; then
		_tracer_pids "$word"
	else
		_tracer_files "$word"
	fi
}

complete -F _tracer tracer
