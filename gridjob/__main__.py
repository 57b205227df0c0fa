"""Where the `gridjob` command starts."""

from gridjob.runtime.loading import preload


def main() -> None:
    preload(["gridjob.cli.main"])
    from gridjob.cli import main as command

    command.main()


if __name__ == "__main__":
    main()
