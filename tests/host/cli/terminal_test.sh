#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause
# The live table on a real terminal, as tmux shows it.
. tests/lib/test.sh

term() {
	tmux -u -f /dev/null -S "$TMP/tmux" "$@"
}

shows() {
	term capture-pane -p | grep -q -- "$1"
}

lacks() {
	! shows "$1"
}

# The alternate screen, the cursor, and the modes of the terminal.
terminal_state() {
	term display -p '#{alternate_on} #{cursor_flag} #{wrap_flag}'
	stty -F "$(term display -p '#{pane_tty}')" -g
}

state_is() {
	[ "$(terminal_state)" = "$1" ]
}

# Leaves the table of a target that has run 100 inner spans on the screen, and sets $at_first.
start_table() {
	need tmux
	need_root
	mkfifo "$TMP/input"
	exec 9<>"$TMP/input"
	"$(target spans)" 2 50 <"$TMP/input" >"$TMP/out" 9>&- &
	wait_until grep -qs ready "$TMP/out"
	term new-session -d -x 100 -y 24 "PS1='prompt ' dash -i" 9>&-
	defer term kill-server
	wait_until shows prompt
	at_first=$(terminal_state)
	term send-keys "$TRACER -p $! -e page-faults" Enter
	wait_until shows "Ctrl-C stops"
	echo >&9
	wait_until shows '^inner  *100 '
}

test_the_table_follows_the_window_and_q_ends_it() {
	start_table
	shows ' total '
	shows 'page-faults'
	term resize-window -x 44 -y 12
	wait_until lacks ' self '
	wait_until shows '^inner  *100 .*s$'
	term resize-window -x 100 -y 50
	term send-keys q
	wait_until shows 'call tree'
	wait_until state_is "$at_first"
}

test_a_row_opens_and_a_fatal_signal_gives_the_terminal_back() {
	start_table
	term send-keys Left
	wait_until shows '▼ max'
	term send-keys '<<<<<<<<' Enter
	wait_until shows 'The slowest of the last 5 s\|None has ended'
	shows '^batch  *2 '
	term resize-window -x 10 -y 2
	term resize-window -x 100 -y 50
	term send-keys Escape
	wait_until shows 'Enter opens'
	kill -USR2 "$(pgrep -P "$(term display -p '#{pane_pid}')")"
	wait_until shows 'User defined signal 2'
	wait_until state_is "$at_first"
}

test_ctrl_z_gives_the_terminal_back_until_fg() {
	start_table
	term send-keys C-z
	wait_until shows Stopped
	state_is "$at_first"
	term send-keys fg Enter
	wait_until shows "Ctrl-C stops"
	echo >&9
	wait_until shows '^inner  *200 '
	term resize-window -x 100 -y 50
	term send-keys C-c
	wait_until shows 'call tree'
	wait_until state_is "$at_first"
}

test_a_launched_command_keeps_the_terminal_and_gets_ctrl_c() {
	need tmux
	need_root
	cp "$(command -v dash)" "$TMP/sh"
	echo 'trap "echo caught" INT; echo ready; read -r line; exit 6' >"$TMP/script"
	term new-session -d -x 100 -y 24 "PS1='prompt ' dash -i"
	defer term kill-server
	term send-keys "$TRACER -- $TMP/sh $TMP/script; echo status \$?" Enter
	wait_until shows ready
	assert_eq "$(term display -p '#{alternate_on}')" 0
	term send-keys C-c
	wait_until shows 'status 6'
	shows caught
	shows '0 lost'
}

run_tests
