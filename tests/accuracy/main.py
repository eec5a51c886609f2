# SPDX-License-Identifier: BSD-2-Clause
"""Runs the cases whose names match, keeps their recordings, and prints the tables of docs/accuracy.md."""
import argparse
import itertools
import json
import os
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from fnmatch import fnmatch
from pathlib import Path
from typing import Iterator

import score
from cases import CASES, WARM_UP, WARM_UP_OTHERS, Case
from load import Actor, Run, cpu_controller, take_steps

BUILD = Path(os.environ.get("BUILD", "build"))
TRACER = BUILD / "tracer"
KEPT = BUILD / "accuracy"
SECONDS = 3
WARM_UP_SECONDS = {"java": 5, "node": 2}
# The machine is crowded if its CPUs were idle for less of a run than this.
MIN_IDLE = 0.25

Server = tuple[str, int, str]


@contextmanager
def serving(name: str) -> Iterator[Server]:
    with subprocess.Popen(["tests/accuracy/serve", name], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          text=True) as process:
        line = process.stdout.readline()
        if len(line.split()) != 3 or line.startswith("#"):
            sys.exit(f"{name} did not start. {line}")
        protocol, pid, address = line.split()
        yield protocol, int(pid), address


@contextmanager
def acting(server: Server, actors: list[Actor]) -> Iterator[Run]:
    """An actor's error is raised at the end: its fault may not have been planted."""
    run = Run(*server)
    with ThreadPoolExecutor(len(actors)) as pool:
        outcomes = [pool.submit(actor, run) for actor in actors]
        try:
            yield run
        finally:
            run.over.set()
            run.attached.set()
    for outcome in outcomes:
        outcome.result()


def ask(server: Server, requests: tuple[str, ...]) -> None:
    run = Run(*server)
    with run.connect() as connection:
        take_steps(run, connection, requests)


def idle_and_all_ticks() -> tuple[int, int]:
    ticks = [int(word) for word in Path("/proc/stat").read_text().split()[1:9]]
    return ticks[3] + ticks[4], sum(ticks)


def record(case: Case, server: Server) -> None:
    trace, facts = KEPT / f"{case.name}.trace", KEPT / f"{case.name}.json"
    trace.unlink(missing_ok=True)
    facts.unlink(missing_ok=True)
    ask(server, case.before)
    with acting(server, case.actors) as run:
        time.sleep(0.2)
        with subprocess.Popen([TRACER, "explain", "-p", str(run.pid), "-d", str(SECONDS), "-o", trace,
                               *case.options],
                              stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as tracer:
            said = "".join(itertools.takewhile(lambda line: "tracing for" not in line, tracer.stderr))
            run.attached.set()
            idle, ticks = idle_and_all_ticks()
            said += tracer.stderr.read()
        idle_after, ticks_after = idle_and_all_ticks()
    if tracer.returncode:
        sys.exit(f"{case.name}: the tracer failed: {said}")
    ask(server, case.after)
    facts.write_text(json.dumps({"idle": (idle_after - idle) / (ticks_after - ticks)}))


def record_all(cases: list[Case]) -> None:
    KEPT.mkdir(exist_ok=True)
    for name, its_cases in itertools.groupby(cases, lambda case: case.server):
        with serving(name) as server:
            with acting(server, WARM_UP.get(name, WARM_UP_OTHERS)):
                time.sleep(WARM_UP_SECONDS.get(name, 0.5))
            for case in its_cases:
                record(case, server)
                print(f"{case.name}: {grade(case).word}", file=sys.stderr)


def explain(case: Case, *options: str) -> str:
    return subprocess.check_output([TRACER, "explain", *options, KEPT / f"{case.name}.trace"], text=True)


def is_crowded(case: Case) -> bool:
    return json.loads((KEPT / f"{case.name}.json").read_text())["idle"] < MIN_IDLE


def grade(case: Case) -> score.Grade:
    answer = json.loads(explain(case, "--json"))
    if case.planted:
        return score.grade(answer, case.planted, is_crowded(case), case.all_slow)
    if not answer["count"]:
        sys.exit(f"{case.name}: no request was seen, so its silence would mean nothing")
    return score.grade_healthy(answer, is_crowded(case))


def print_table(heading: str, words: tuple[str, ...], cases: list[Case]) -> None:
    if not cases:
        return
    grades = [grade(case) for case in cases]
    counts = Counter(each.word for each in grades)
    print(f"\n### {heading}\n\nOf {len(cases)}: {', '.join(f'{counts[word]} {word}' for word in words)}.",
          f"The machine was crowded in {sum(map(is_crowded, cases))}.\n")
    print("| case | load | grade | `explain` said |\n|---|---|---|---|")
    for case, (word, by) in zip(cases, grades):
        said = by.sentence.replace("|", "/").replace("`", "'") if by else ""
        said = f"`{said[:110]}{'…' * (len(said) > 110)}`" if said else ""
        print(f"| {case.name} | {case.summary} | {word} | {said} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("globs", help="of the cases' names, with spaces between them")
    parser.add_argument("--rescore", action="store_true", help="explain the kept recordings again")
    parser.add_argument("--verbose", action="store_true", help="print each explanation too")
    args = parser.parse_args()
    cases = [case for case in CASES if any(fnmatch(case.name, glob) for glob in args.globs.split())]
    if not cases:
        sys.exit(f"no case is called {args.globs}")
    if not cpu_controller() and any(case.needs_cgroup for case in cases):
        print("Not run, since no cgroup here can be given a CPU quota:",
              ", ".join(case.name for case in cases if case.needs_cgroup))
        cases = [case for case in cases if not case.needs_cgroup]
    if not args.rescore:
        record_all(cases)
    for case in cases:
        if not (KEPT / f"{case.name}.json").exists():
            sys.exit(f"{case.name} has not been recorded")
        if args.verbose:
            print(f"\n==== {case.name}: {grade(case).word}\n{explain(case)}", end="")
    grades = ("right", "partly right", "silent", "wrong")
    print_table("Planted causes", grades, [case for case in cases if case.planted and not case.held_out])
    print_table("Planted causes that no rule was tuned on", grades, [case for case in cases if case.held_out])
    print_table("Healthy runs", ("quiet", "busy machine", "false alarm"),
                [case for case in cases if not case.planted])


if __name__ == "__main__":
    main()
