"""Planned work and ends are asked about where codes, totals or unusual headers hide them."""

import pytest

from tests.onboarding.test_questions import propose


def choices(proposal, name):
    (question,) = (question for question in proposal.questions if question.name == name)
    return [choice.value for choice in question.choices]


def days(n):
    return [(i, f"K{i % 7}", f"2024-{i // 16 + 1:02}-{i % 16 + 13}") for i in range(n)]


@pytest.mark.parametrize("has_hours", [True, False])
def test_a_cause_code_may_be_planned_work(tmp_path, has_hours):
    text = "Feeder,Start,Cause,Duration (min)\n"
    for i, feeder, day in days(190):
        code, hour, minutes = (4, 9, 240) if i % 3 == 0 else (20 + i % 8, i * 5 % 23, 60)
        text += f"{feeder},{day}{f' {hour:02}:10' * has_hours},{code},{minutes}\n"
    assert choices(propose(tmp_path, text), "planned")[0] == {"Cause": ["4"]}


def test_subtotals_do_not_hide_a_mark(tmp_path):
    text = "Feeder,Start,Obras\n"
    for i, feeder, day in days(190):
        text += f"{feeder},{day} {9 if i % 3 == 0 else i * 5 % 23:02}:10,{int(i % 3 == 0)}\n"
        text += f"Total,,{i}\n" * (i % 20 == 19)
    assert choices(propose(tmp_path, text), "planned")[0] == {"Obras": ["1"]}


def test_each_later_time_is_offered_for_an_end_in_doubt(tmp_path):
    text = "Feeder,Start,Restoration approved,Re-energized,Supply back\n" + "".join(
        f"{feeder},{day} 01:00,{day} 02:00,{day} 03:00,{day} 04:00\n" for _, feeder, day in days(9)
    )
    assert choices(propose(tmp_path, text), "restored_at") == [
        ("Re-energized",),
        ("Supply back",),
        ("Restoration approved",),
    ]
