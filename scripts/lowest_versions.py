"""Print pip constraints that hold each of gridjob's dependencies at its declared lower bound."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
for requirement in project["dependencies"] + project["optional-dependencies"]["dask"]:
    bound = re.match(r"([\w.-]+)(?:\[.*\])?>=([\d.]+)", requirement)
    if not bound:
        raise SystemExit(f"pyproject.toml gives no lower bound for {requirement}.")
    print(f"{bound[1]}=={bound[2]}")
