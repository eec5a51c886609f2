#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause
# Listing and choosing foreign probes, and finding them wherever they are.
. tests/lib/test.sh
. tests/host/usdt/attach.sh

# launch OPTION... -- COMMAND...
launch() {
	need_root
	need jq
	"$TRACER" -o "$TMP/trace" --json --summary "$TMP/summary" "$@" </dev/null >"$TMP/out" \
		2>"$TMP/messages"
}

marks() {
	"$TRACER" export "$TMP/trace" --format ndjson | jq -c "select(.kind == \"mark\") | $1"
}

# refused STATUS TEXT OPTION...
refused() {
	local status=0
	"$TRACER" "${@:3}" 2>"$TMP/messages" 5>&- || status=$?
	assert_contains "$(cat "$TMP/messages")" "$2"
	assert_eq $status "$1"
}

compile_sdt() {
	need "$1"
	echo '#include <sys/sdt.h>' | "$1" -E - >/dev/null 2>&1 || skip "<sys/sdt.h> is not installed"
	"$@" -x c tests/host/usdt/sdt.c.in -o "$TMP/sdt"
}

test_arguments_are_right_as_compilers_place_them() {
	local build
	for build in 'gcc -O0' 'gcc -O2' 'gcc -O2 -fno-pie -no-pie' 'clang -O2'; do
		# shellcheck disable=SC2086 # it is a command
		compile_sdt $build
		launch -e none --usdt 'sdt:*' --arg 'constants:text=str(arg3)' -- "$TMP/sdt"
		assert_eq "$build: $(marks '[.fields[]]')" "$build: $(cat "$TMP/out")"
	done
}

test_a_stripped_symbol_is_null_with_its_reason() {
	compile_sdt gcc -O2 -s
	assert_contains "$("$TRACER" list "$TMP/sdt")" stripped
	launch -e none --usdt sdt:memory --arg memory:hidden=arg1 -- "$TMP/sdt"
	assert_contains "$(cat "$TMP/messages")" 'arg1 of sdt:memory will be null'
	assert_eq "$(marks '[.fields.hidden, .fields.arg3, (.field_notes.hidden | test("stripped"))]')" \
		'[null,33,true]'
}

# The file's addresses move and those in its notes do not, as after prelink.
test_notes_are_adjusted_by_their_base() {
	local notes=$TMP/notes
	need python3
	compile_sdt gcc -O2
	objcopy --dump-section ".note.stapsdt=$notes" "$TMP/sdt"
	python3 - "$notes" <<-'EOF2'
		import struct, sys
		data, at = bytearray(open(sys.argv[1], "rb").read()), 0
		while at < len(data):
		    size, probe, base = struct.unpack_from("<4xI12xQQ", data, at)
		    struct.pack_into("<QQ", data, at + 20, probe + 0x7000, base + 0x7000)
		    at += 20 + (size + 3) // 4 * 4
		open(sys.argv[1], "wb").write(data)
	EOF2
	objcopy --update-section ".note.stapsdt=$notes" "$TMP/sdt"
	launch -e none --usdt 'sdt:*' --arg 'constants:text=str(arg3)' -- "$TMP/sdt"
	assert_eq "$(marks '[.fields[]]')" "$(cat "$TMP/out")"
}

test_the_list_has_what_readelf_finds() {
	local file
	need jq readelf
	file=$(target foreign)
	assert_eq "$("$TRACER" list "$file" --json |
		jq -r '.. | objects | select(.provider == "app") | "\(.sites) \(.name)"')" \
		"$(readelf -n "$file" | awk '$1 == "Name:" { print $2 }' | LC_ALL=C sort | uniq -c |
			sed 's/^ *//')"
	assert_contains "$("$TRACER" list "$file")" 'floating-point register'
}

test_a_linked_library_is_traced_from_the_start() {
	gcc -shared -fPIC -Itests tests/targets/libforeign.c -o "$TMP/libforeign.so"
	echo 'void foreign_call(long); int main(void) { foreign_call(7); }' |
		gcc -x c - -L"$TMP" -lforeign -Wl,-rpath,"\$ORIGIN" -o "$TMP/linked"
	launch --usdt 'app:call*' -- env A=1 timeout 60 sh -c "$TMP/linked word"
	assert_eq "$(span call '[.count, .partial]')$(spans 'map(.fields)')" '[1,false][{"arg0":7}]'
}

test_a_library_loaded_later_is_traced_and_its_gap_marked() {
	need_root
	start "$(target foreign)" loads "$(target libforeign.so)"
	attach "$workload" --usdt 'call__*' --no-follow
	step
	wait_until grep -q 'marked partial' "$TMP/messages"
	step
	step
	detach
	assert_eq "$(span call .partial)$(spans 'map(.fields.arg0)[-2:]')" 'true[2,3]'
}

test_nesting_without_recursion_is_learnt() {
	launch --usdt app:frame -- "$(target foreign)" in-place
	assert_eq "$(spans 'map([.fields.arg0, .depth])[-3:]')" '[[2,2],[1,1],[0,0]]'
}

test_a_profile_can_be_a_file() {
	printf '%s\n' '# Mine' 'about what the app serves' 'span serve=request__start,request__done' \
		'top serve' 'span part=step__start,step__done' >"$TMP/profile"
	need_root
	start "$(target foreign)" requests 10 3
	attach "$workload" --profile "$TMP/profile" -e minor-faults
	step
	detach
	assert_contains "$(cat "$TMP/messages")" 'what the app serves'
	assert_eq "$(span serve '[.count, .counters["minor-faults"].spans > 0]')" '[10,true]'
	assert_eq "$(span part '[.count, .counters["minor-faults"].spans > 0]')" '[30,false]'
	attach "$workload" --profile "$TMP/profile" -e minor-faults --count part
	step
	detach
	assert_eq "$(span part '[.count, .counters["minor-faults"].spans > 0]')" '[30,true]'
}

test_mistakes_are_explained() {
	refused 2 'NAME=BEGIN,END' --span app:open -- true
	refused 2 'NAME=BEGIN,END' --span txn=app:open -- true
	refused 2 'PROVIDER:GLOB' --usdt app: -- true
	refused 2 'str(argN)' --arg 'open:name=str(arg0' -- true
	refused 2 'from 0 to 11' --arg open:name=arg12 -- true
	refused 2 "did you mean 'postgresql'" --profile postgres -- true
	refused 2 'contradict' --profile none,python -- true
	refused 2 'or none' --max-overhead 0 -- true
	refused 1 'cannot open the profile' --profile "$TMP/absent" -- true
	echo 'spam x=a,b' >"$TMP/profile"
	refused 2 'line 1' --profile "$TMP/profile" -- true
	need_root
	start "$(target foreign)" requests 1 1
	assert_contains "$("$TRACER" -p "$workload" -d 10ms 2>&1 5>&-)" "tracer list"
	refused 1 "did you mean 'app:request__start'" -p "$workload" --usdt app:reqest__start
	attach "$workload" --usdt app:request --arg step__start:n=arg0
	detach
	assert_contains "$(cat "$TMP/messages")" "no traced probe matches 'step__start'"
}

test_check_tells_what_a_target_has() {
	need_root
	need jq
	start "$(target foreign)" requests 1 1
	"$TRACER" check "$workload" --json >"$TMP/findings"
	assert_eq "$(jq -c '[.findings[] | select(.name | IN("rights", "uprobes", "probes")).status]' \
		"$TMP/findings")" '["ok","ok","limited"]'
	finish
	"$TRACER" check "$workload" >"$TMP/findings" && fail "a process that is gone passed"
	grep -q '^failed *target *no such process' "$TMP/findings"
}

run_tests
