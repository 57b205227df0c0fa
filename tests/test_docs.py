"""The manual's links lead somewhere, its examples work, and it names all that users can use."""

import re
import shlex
import tomllib
from pathlib import Path

import pytest
import typer

from gridjob.cli.main import app
from gridjob.forecasting.flags import MEANINGS
from gridjob.settings import Settings
from tests.conftest import query

ROOT = Path(__file__).parents[1]
PAGES = {path: path.read_text() for path in (*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"))}
REFERENCE = ROOT / "docs" / "reference"


def blocks(language, pages=PAGES):
    pattern = rf"```{language}\n(.*?)```"
    return [block for page in pages for block in re.findall(pattern, PAGES[page], re.S)]


def prose(page):
    return re.sub(r"```.*?```", "", PAGES[page], flags=re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        name, _, anchor = target.partition("#")
        yield (page.parent / name).resolve() if name else page, anchor


def quoted_words(*names):
    text = "".join(prose(REFERENCE / f"{name}.md") for name in names)
    return set(re.findall(r"[\w-]+", " ".join(re.findall(r"`([^`]+)`", text))))


def commands(command=None, words=()):
    command = command or typer.main.get_command(app)
    yield words, {name for parameter in command.params for name in parameter.opts if name[0] == "-"}
    for name, below in getattr(command, "commands", {}).items():
        yield from commands(below, (*words, name))


def test_every_link_and_anchor_resolves():
    broken = [
        (page.name, target.name, anchor)
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readme_lists_every_page():
    assert set(ROOT.glob("docs/**/*.md")) <= {target for target, _ in links(ROOT / "README.md")}


def test_the_pages_that_the_code_names_exist():
    files = [
        path
        for folder in ("gridjob", "deploy", "benchmarks", "tests")
        for path in (ROOT / folder).rglob("*")
        if path.suffix in (".py", ".html", ".js", ".toml", ".sql", ".yml")
    ]
    named = {name for path in files for name in re.findall(r"docs/[\w/-]+\.md", path.read_text())}
    assert named
    assert [name for name in named if not (ROOT / name).exists()] == []


def test_every_command_and_option_is_in_the_reference():
    used = {name for words, options in commands() for name in (*words, *options)}
    assert used - quoted_words("commands", "files", "simulator", "compare") == set()


def test_the_examples_use_only_commands_and_options_that_exist():
    known = dict(commands())
    examples = re.findall(r"^gridjob (.*)", "".join(blocks("sh")), re.M)
    assert examples
    for example in examples:
        words = shlex.split(example, comments=True)
        options = known.get(tuple(words[:2])) or known[words[0],]
        assert {word for word in words if word.startswith("--")} <= options, example


def test_every_setting_is_in_the_reference():
    schema = Settings.model_json_schema()
    sections = (schema, *schema["$defs"].values())
    keys = {key for section in sections for key in section.get("properties", ())}
    assert keys - quoted_words("settings", "files", "sources", "inputs") == set()


def test_the_examples_of_settings_are_valid():
    whole = [block for block in blocks("toml") if "to_do" not in block]
    assert whole
    for block in whole:
        Settings.model_validate(tomllib.loads(block))


def test_every_flag_is_in_the_reference():
    assert set(MEANINGS) - quoted_words("flags") == set()


def test_every_view_is_in_the_reference(backfilled):
    views = query(backfilled, "SELECT viewname FROM pg_views WHERE schemaname = 'gridjob'")
    assert {name for (name,) in views} - quoted_words("views") == set()


def test_the_query_for_the_track_record_answers(backfilled):
    (statement,) = blocks("sql", [ROOT / "docs" / "track-record.md"])
    assert query(backfilled, statement)


@pytest.mark.parametrize(("page", "made"), [("python.md", "restored"), ("simulator.md", "grid")])
def test_the_python_examples_run(page, made, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("".join(blocks("python", [REFERENCE / page])), names)
    assert made in names
