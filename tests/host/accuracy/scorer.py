# SPDX-License-Identifier: BSD-2-Clause
"""Each grade of tests/accuracy/score.py, on answers that are made up."""
import unittest

import cases
from score import grade, grade_healthy

KEYS = cases.cause(cases.COMPUTES, "KEYS")
DISK = cases.cause(cases.DISK, "fsync")
BEHIND_KEYS = {"text": "waiting in the socket, behind KEYS", "share": 0.6}
SYNCING = {"text": "waiting for the disk", "share": 0.4, "stack": {"user": ["fsync"]}}
CROWD = {"text": 'waiting for a CPU, behind "cc1"', "share": 0.9}


def answer(*causes, typical=(), shown=True, stuck=()):
    return {"stuck": stuck, "others": [], "period": None, "clues": [], "causes": causes,
            "typical": {"shown": shown, "parts": list(typical)}}


class Scorer(unittest.TestCase):
    def check(self, word, said, planted, crowded=False, all_slow=False):
        self.assertEqual(grade(said, planted, crowded, all_slow).word, word)

    def test_right_takes_every_cause_with_every_name(self):
        self.check("right", answer(BEHIND_KEYS, SYNCING), KEYS + DISK)
        self.check("partly right", answer(BEHIND_KEYS), KEYS + DISK)
        self.check("partly right", answer({**SYNCING, "stack": None}), DISK)
        self.check("partly right", answer({**SYNCING, "text": "sleeping"}), DISK)

    def test_what_the_text_leaves_out_earns_nothing(self):
        hidden = {**BEHIND_KEYS, "text": "on CPU", "request": {"heaviest": {"fields": {"op": "KEYS"}}}}
        self.check("partly right", answer(hidden), KEYS)
        self.check("silent", answer(typical=[BEHIND_KEYS], shown=False), KEYS, all_slow=True)

    def test_a_cause_that_was_not_planted_is_wrong_if_it_is_first_or_large(self):
        self.check("wrong", answer({**SYNCING, "share": 0.2}, BEHIND_KEYS), KEYS)
        self.check("wrong", answer(BEHIND_KEYS, SYNCING), KEYS)
        self.check("right", answer(BEHIND_KEYS, {**SYNCING, "share": 0.2}), KEYS)

    def test_a_small_share_or_a_wait_for_a_cpu_is_no_answer(self):
        self.check("silent", answer(), KEYS)
        self.check("silent", answer(CROWD, {**BEHIND_KEYS, "share": 0.05}), KEYS, crowded=True)

    def test_only_a_crowd_lets_a_wait_for_a_cpu_come_first(self):
        self.check("right", answer(CROWD, BEHIND_KEYS), KEYS, crowded=True)
        self.check("partly right", answer(CROWD, BEHIND_KEYS), KEYS)

    def test_a_typical_request_is_the_answer_only_if_all_are_slow(self):
        self.check("right", answer(typical=[BEHIND_KEYS]), KEYS, all_slow=True)
        self.check("silent", answer(typical=[BEHIND_KEYS]), KEYS)

    def test_alarms(self):
        stuck = {"sign": "lock", "state": "futex", "waiting_for": None, "spans": [], "text": "a thread"}
        self.assertEqual(grade_healthy(answer(typical=[SYNCING]), False).word, "quiet")
        self.assertEqual(grade_healthy(answer(CROWD), True).word, "busy machine")
        self.assertEqual(grade_healthy(answer(CROWD), False).word, "false alarm")
        self.assertEqual(grade_healthy(answer(CROWD, SYNCING), True).word, "false alarm")
        self.assertEqual(grade_healthy(answer(stuck=[stuck]), True).word, "false alarm")


unittest.main()
