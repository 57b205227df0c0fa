"""Every benchmark, one after another: python -m benchmarks [NAME ...]"""

import subprocess
import sys

NAMES = (
    *(
        "occ",
        "gmm",
        "forecasting",
        "feeds",
        "reasons",
        "outlook",
        "ranges",
        "weather",
        "maintenance",
        "closed_loop",
        "importing",
        "states",
    ),
    *("backtest", "running", "stored", "planning", "questions", "report", "scale", "soak"),
)

failed = []
for name in sys.argv[1:] or NAMES:
    print(f"\n## {name}\n", flush=True)
    # A process each, so that none inherits another's memory or compiled code.
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=False).returncode:
        failed.append(name)
sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
