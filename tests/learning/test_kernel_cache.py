"""Compiled code is reused, but never after a change to a file that went into it."""

import shutil
import subprocess
import sys

from gridjob.learning import kernels

KERNEL = """
from constants import FACTOR
from kernels import kernel

@kernel
def scaled(x):
    return FACTOR * x

print(scaled(1), sum(scaled.stats.cache_hits.values()))
"""


def test_the_cache_does_not_outlive_a_change_to_an_imported_file(tmp_path):
    shutil.copy(kernels.__file__, tmp_path)
    (tmp_path / "scaling.py").write_text(KERNEL)
    printed = []
    for factor in 2, 2, 30:
        (tmp_path / "constants.py").write_text(f"FACTOR = {factor}")
        command = [sys.executable, "-c", "import scaling"]
        printed.append(subprocess.check_output(command, cwd=tmp_path, text=True).strip())
    assert printed == ["2 0", "2 1", "30 0"]
