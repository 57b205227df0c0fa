"""Putting init's questions to the person at the terminal."""

from dataclasses import dataclass, field
from textwrap import fill

import typer

from gridjob.importing.onboarding.questions import Choice, Question, line_of
from gridjob.wording import printable


@dataclass
class Asker:
    """Asks once, where the files of several months raise the same question."""

    _answers: dict[str, Choice | None] = field(default_factory=dict)

    def __call__(self, question: Question) -> Choice | None:
        lines = sorted(line_of(Choice(choice.key, choice.value)) for choice in question.choices)
        # Choices that name no column say nothing of what the files have in common.
        is_own = question.name in ("use", "repeats", "date_alone")
        key = question.text if is_own else "\n".join(lines)
        if key not in self._answers:
            self._answers[key] = _ask(question)
        return self._answers[key]


def _ask(question: Question) -> Choice | None:
    typer.echo("\n" + fill(printable(question.text), 98))
    answers = {str(number): choice for number, choice in enumerate(question.choices, 1)}
    for number, choice in answers.items():
        typer.echo(f"  {number}. {printable(line_of(choice))}")
    while True:
        answer = typer.prompt("Its number, or Enter to decide later", "", show_default=False)
        if not answer or answer.strip() in answers:
            return answers.get(answer.strip())
