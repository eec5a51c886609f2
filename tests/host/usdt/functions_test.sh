#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause
# --func and `tracer list GLOB`: Go, debug files, profiles, the budget, and the messages.
. tests/lib/test.sh
. tests/host/usdt/attach.sh

# Builds "app", stripped, with its debug file beside it.
build_app() {
	cat >"$TMP/app.c" <<-'EOF'
		#include <stdio.h>
		static volatile int sink;
		static void only_inlined(int n) { sink = n; }
		void twice(int n) { sink = n; }
		static __attribute__((noipa)) int parse_header(const char *s) { only_inlined(*s); twice(1); return -*s; }
		int main(void)
		{
			for (puts("ready"); fflush(stdout), getchar() == '\n'; puts("done"))
				parse_header("A");
		}
	EOF
	cc -O2 -g "$TMP/app.c" -o "$TMP/app"
	objcopy --only-keep-debug "$TMP/app" "$TMP/app.debug"
	objcopy --strip-all --add-gnu-debuglink="$TMP/app.debug" "$TMP/app"
}

refusal() {
	local status=0
	"$TRACER" -p "$workload" "$@" 2>&1 >/dev/null 5>&- || status=$?
	[ $status != 0 ] || fail "it was not refused: $*"
}

test_list_says_what_was_inlined() {
	local listed
	build_app
	listed=$("$TRACER" list "$TMP/app" '*' --json | jq -c '.probes | map({(.name): [.line, .inlined, .refusal]}) | add')
	assert_eq "$(jq -c '[.parse_header, .twice, .only_inlined]' <<<"$listed")" \
		'[[5,0,null],[4,1,null],[null,1,"it is only inlined"]]'
	assert_contains "$("$TRACER" list "$TMP/app" twice)" "also inlined in 1 place"
	rm "$TMP/app.debug"
	assert_contains "$("$TRACER" list "$TMP/app" twice 2>&1)" "no function"
}

test_a_profile_names_functions_of_a_debug_file() {
	need_root
	build_app
	printf '%s\n' 'func app:parse_header' 'func app:twice' 'arg parse_*:text=str(arg0)' \
		'arg parse_*:status=i32(ret)' >"$TMP/profile"
	start "$TMP/app"
	attach "$workload" --profile "$TMP/profile"
	step
	step
	detach
	assert_eq "$(spans 'map(.fields)')" '[{"text":"A","status":-65},{"text":"A","status":-65}]'
	assert_contains "$(<"$TMP/messages")" "twice was also inlined in 1 place"
}

test_a_glob_that_matches_nothing_gets_a_suggestion() {
	need_root
	build_app
	start "$TMP/app"
	assert_contains "$(refusal --func app:parse_haeder)" "did you mean 'parse_header'?"
	assert_contains "$(refusal --func app:only_inlined)" "only_inlined was inlined wherever"
	assert_contains "$(refusal --func libabsent:parse)" "no file called 'libabsent' is loaded"
	assert_contains "$(refusal --func app:)" "is not understood"
}

# libc comes first among the mappings of one program, and among the needs of the other.
test_a_glob_that_matches_in_a_library_of_the_programs_spares_libc() {
	need_root
	echo 'void gnu_get_own(void) {}' | cc -x c - -shared -o "$TMP/libown.so"
	cat >"$TMP/app.c" <<-'EOF'
		#include <gnu/libc-version.h>
		#include <stdio.h>
		void gnu_get_own(void);
		int main(void)
		{
			for (puts("ready"); fflush(stdout), getchar() == '\n'; puts("done"))
				gnu_get_own(), gnu_get_libc_version();
		}
	EOF
	cc "$TMP/app.c" "$TMP/libown.so" -o "$TMP/app"
	start "$TMP/app"
	attach "$workload" --func 'gnu_get_*' --no-follow
	step
	detach
	assert_eq "$(spans 'map(.name)')" '["gnu_get_own"]'
	cc "$TMP/app.c" -lc "$TMP/libown.so" -o "$TMP/launched"
	echo | "$TRACER" --func 'gnu_get_*' --no-follow -o "$TMP/trace" -- "$TMP/launched" &>/dev/null
	assert_eq "$(spans 'map(.name)')" '["gnu_get_own"]'
}

test_a_glob_that_matches_too_much_is_refused() {
	need_root
	seq 1001 | sed 's/.*/.type f&, %function; f&: ret; .size f&, .-f&/' >"$TMP/many.s"
	echo 'int main(void) {}' | cc -x c - -x none "$TMP/many.s" -z noexecstack -o "$TMP/many"
	"$TRACER" --func 'many:f[0-9]*' -- "$TMP/many" 2>"$TMP/messages" && fail "it was not refused"
	assert_contains "$(<"$TMP/messages")" "chooses 1001 functions"
}

test_the_budget_detaches_a_hot_function() {
	need_root
	start "$(target calls)" 200
	attach "$workload" --func calls:calls_recurse --max-overhead 0.01%
	until grep -q 'detached calls_recurse' "$TMP/messages"; do
		step
	done
	detach
	assert_eq "$(span calls_recurse .partial)" true
	step
}

test_go_calls_survive_moving_stacks_threads_and_panics() {
	need_root
	need go
	CGO_ENABLED=0 tests/targets/go/build "$TMP/server" -ldflags='-s -w'
	"$TRACER" --func 'server:main.calls*' --func server:runtime.schedule -o "$TMP/trace" --json \
		--summary "$TMP/summary" --arg 'main.callsSleep:word=str(arg0,arg1)' \
		--arg main.callsSleep:size=ret -- "$TMP/server" calls 2>"$TMP/messages"
	assert_eq "$(span main.callsRecurse '[.count, .incomplete]')" '[1000,0]'
	assert_eq "$(span main.callsRecover '[.count, .incomplete]')" '[100,0]'
	assert_eq "$(span main.callsPanic '[.count, .incomplete]')" '[50,50]'
	assert_eq "$(span main.callsExit '[.count, .incomplete]')" '[50,50]'
	assert_eq "$(span main.callsSleep '[.count, .blocked_by_ns.waiting > 0]')" '[100,true]'
	assert_eq "$(spans 'map(select(.name == "main.callsSleep").fields) | unique')" \
		'[{"word":"word","size":4}]'
	assert_contains "$(<"$TMP/messages")" "main.callsSmall was also inlined"
	assert_contains "$(<"$TMP/messages")" "runtime.schedule is left out"
}

# Over a whole program: each probe is on one of objdump's instructions, and each ret has one.
test_the_exits_are_those_that_objdump_shows() {
	need_no_sanitizer
	objdump -d --no-show-raw-insn "$TRACER" |
		awk -F'[:\t ]+' '/^ +[0-9a-f]+:/ { print $2, $3 }' >"$TMP/code"
	"$BUILD/tests/tools/print_exits" "$TRACER" >"$TMP/exits"
	awk 'NR == FNR { code[$1] = $2; rets += $2 ~ /^ret/; next }
		$1 == "part" || $1 == "refused" { next }
		!($2 in code) || ($1 == "return" && code[$2] !~ /^ret/) { print "misplaced:", $0; bad = 1 }
		$1 == "return" && !seen[$2]++ { found++ }
		END { print found, "of", rets; exit bad || found < 1000 || found < rets - 20 }' \
		"$TMP/code" "$TMP/exits"
}

run_tests
