# SPDX-License-Identifier: BSD-2-Clause
"""Grades the JSON of `tracer explain` against what was planted. docs/accuracy.md gives the rules."""
import re
from typing import Iterator, NamedTuple, Optional

# A smaller cause is neither credited nor held against the answer.
MIN_SHARE = 0.1
# One this large is an accusation, even if it is not the first.
MAJOR_SHARE = 0.3
# The text shows about this many frames of a stack.
FRAMES = 12
CPU_WAIT = "^waiting for a CPU"


class Planted(NamedTuple):
    """Patterns for a cause: how the time was lost, and each thing that must be named for it."""
    how: str
    names: tuple[str, ...]


class Finding(NamedTuple):
    sentence: str
    evidence: str  # that, and the lines under it
    share: float

    def tells_how(self, planted: Planted) -> bool:
        return bool(re.search(planted.how, self.sentence, re.I))

    def names(self, planted: Planted) -> list[bool]:
        return [bool(re.search(name, self.evidence, re.I)) for name in planted.names]

    def tells_all(self, planted: Planted) -> bool:
        return self.tells_how(planted) and all(self.names(planted))

    def bears_on(self, planted: Planted) -> bool:
        return self.tells_how(planted) or any(self.names(planted))

    def is_cpu_wait(self) -> bool:
        return bool(re.search(CPU_WAIT, self.sentence))


def shown(value: object, key: str = "") -> Iterator[str]:
    """The parts of a cause or a stuck thread that its text shows too."""
    if key == "user" and isinstance(value, list):
        yield from value[:FRAMES]
    elif key == "fields" and isinstance(value, dict):
        yield from map(str, value.values())
    elif isinstance(value, dict):
        for name, member in value.items():
            if name not in ("heaviest", "frames"):
                yield from shown(member, name)
    elif isinstance(value, list):
        for member in value:
            yield from shown(member, key)
    elif key == "text" and value:
        yield str(value)


def finding_of(cause: dict, context: str = "") -> Finding:
    return Finding(cause["text"], "\n".join([*shown(cause), context]), cause["share"])


def findings_in(answer: dict) -> list[Finding]:
    """What it puts forward as trouble, in the order of its text."""
    findings = []
    for stuck in answer["stuck"]:
        place = " > ".join(span["name"] for span in stuck["spans"])
        state = stuck["waiting_for"] or stuck["state"]
        sentence = f"stuck: {stuck['sign']}, {state}, in {place or 'no span'}: {stuck['text']}"
        findings.append(Finding(sentence, "\n".join(shown(stuck)), 1))
    for explanation in [answer, *answer["others"]]:
        period = explanation["period"]
        context = "\n".join([*shown(explanation["clues"]), f"period: {period['text']}" if period else ""])
        findings += [finding_of(cause, context) for cause in explanation["causes"]]
    return [finding for finding in findings if finding.share >= MIN_SHARE]


def typical_parts(answer: dict) -> list[Finding]:
    return [finding_of(part) for explanation in [answer, *answer["others"]]
            if explanation["typical"]["shown"]
            for part in explanation["typical"]["parts"] if part["share"] >= MAJOR_SHARE]


class Grade(NamedTuple):
    word: str
    by: Optional[Finding]


def grade_healthy(answer: dict, crowded: bool) -> Grade:
    findings = findings_in(answer)
    for place, finding in enumerate(findings):
        if not (crowded and finding.is_cpu_wait()) and (not place or finding.share >= MAJOR_SHARE):
            return Grade("false alarm", finding)
    return Grade("busy machine", findings[0]) if findings else Grade("quiet", None)


def grade(answer: dict, planted: tuple[Planted, ...], crowded: bool, all_slow: bool = False) -> Grade:
    def is_related(finding: Finding) -> bool:
        return any(finding.bears_on(each) for each in planted)

    findings = findings_in(answer) + (typical_parts(answer) if all_slow else [])
    # A wait for a CPU is measured, and so is never a wrong culprit. But only a crowd excuses it.
    claims = [finding for finding in findings if is_related(finding) or not finding.is_cpu_wait()]
    for place, finding in enumerate(claims):
        if not is_related(finding) and (not place or finding.share >= MAJOR_SHARE):
            return Grade("wrong", finding)
    if not claims:
        return Grade("silent", None)
    complete = all(any(claim.tells_all(each) for claim in claims) for each in planted)
    leads = crowded or findings[0] is claims[0]
    best = next((claim for claim in claims if any(map(claim.tells_all, planted))), claims[0])
    return Grade("right" if complete and leads else "partly right", best)
