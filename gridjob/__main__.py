"""Where the `gridjob` command starts."""

import os
import sys

from gridjob.runtime.loading import preload


def main() -> None:
    if "backfill" in sys.argv:
        # Its processes already fill the cores. polars reads this as it loads, before any option.
        os.environ.setdefault("POLARS_MAX_THREADS", "1")
    preload(["gridjob.cli.main"])
    from gridjob.cli import main as command

    command.main()


if __name__ == "__main__":
    main()
