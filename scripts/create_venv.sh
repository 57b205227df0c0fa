#!/bin/sh
# Create a virtual environment in the folder $1 with $PYTHON, else the first Python new enough.
set -eu

is_new_enough() {
    "$1" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null
}

if [ -z "${PYTHON:-}" ]; then
    for PYTHON in python3 python3.14 python3.13 python3.12 python3.11 python; do
        is_new_enough "$PYTHON" && break
    done
fi
if ! is_new_enough "$PYTHON"; then
    echo "gridjob needs Python 3.11 or newer. Install it, or name it: make PYTHON=/path/to/python" >&2
    exit 1
fi

# Debian and Ubuntu package this part of the standard library separately.
if ! "$PYTHON" -c 'import ensurepip' 2>/dev/null; then
    "$PYTHON" "$(dirname "$0")/install_programs.py" venv
fi

echo "Creating $1 with $("$PYTHON" --version)." >&2
"$PYTHON" -m venv "$1"
