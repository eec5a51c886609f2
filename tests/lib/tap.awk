# SPDX-License-Identifier: BSD-2-Clause
# Turns one program's TAP into PASS, FAIL and SKIP lines; a failure comes with what it printed.
# Takes the variables program, status, seconds, and times: a file with what the shell's `times` said.

function report(verdict, what) {
	print verdict " " program ": " what
	if (verdict == "FAIL" || ENVIRON["V"])
		printf "%s", output
	output = reason = ""
	last = verdict
	count[verdict]++
}

function test_name(line) {
	sub(/^(not )?ok [0-9]+ (- |# SKIP )/, "", line)
	return line
}

# The last line has the children's user and system time, as in "1m2.5s 0m0.3s".
function cpu_seconds(line, part) {
	while ((getline line <times) > 0)
		split(line, part, /[ms] ?/)
	return int(60 * (part[1] + part[3]) + part[2] + part[4] + 0.5)
}

/^1\.\.[0-9]+$/ { planned += substr($0, 4); has_plan = 1; next }
/^# (not )?ok - / { next }
/^# skip: / { reason = substr($0, 9); next }
/^(not )?ok [0-9]+ # SKIP / {
	if (reason == "")
		report("FAIL", test_name($0) " (skipped without a reason)")
	else
		report("SKIP", test_name($0) " (" reason ")")
	next
}
/^ok [0-9]+ - / { report("PASS", test_name($0)); next }
/^not ok [0-9]+ - / { report("FAIL", test_name($0)); next }
# cmocka gives the failed assertion after the verdict.
/^# / && last == "FAIL" && output == "" { print "    " substr($0, 3); next }
{ output = output "    " $0 "\n" }

END {
	ran = count["PASS"] + count["FAIL"] + count["SKIP"]
	if (status == 124 || status == 137 || status == 143)
		report("FAIL", "killed after " seconds " s, with " ran " of " planned + 0 " tests run")
	else if (!has_plan || ran != planned)
		report("FAIL", "ended with status " status " after " ran " of " planned + 0 " tests")
	else if (status && !count["FAIL"])
		report("FAIL", "ended with status " status)
	if (seconds >= 5)
		print "TIME " program ": " seconds " s, " cpu_seconds() " s of CPU"
}
