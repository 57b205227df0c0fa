#!/bin/sh
# Rewrite constraints.txt from a fresh install. Use the oldest supported Python, so that the
# pinned versions exist for all the others.
set -eu

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

sh scripts/create_venv.sh "$scratch/venv"
python="$scratch/venv/bin/python"
"$python" -m pip install -qq --no-compile --editable '.[dev,benchmarks]'
{
    echo '# The versions that gridjob is tested with. `make constraints` rewrites this file.'
    "$python" -m pip list --format freeze --exclude gridjob --exclude pip --exclude setuptools
} >"$scratch/constraints.txt"
cp "$scratch/constraints.txt" constraints.txt
