"""The cookbook's queries, read from the page itself."""

import re
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs" / "cookbook.md"


def cookbook_queries():
    """By name: "6b" is the second query of question 6."""
    sections = re.findall(r"^## (\d+)\.(.*?)(?=^## |\Z)", PAGE.read_text(), re.M | re.S)
    return {
        number + "abcdef"[place]: statement
        for number, text in sections
        for place, statement in enumerate(re.findall(r"```sql\n(.*?);\n```", text, re.S))
    }
