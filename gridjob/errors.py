"""Failures that a person can act on. Each carries the exit code of the command that meets it."""


class JobError(Exception):
    """The work failed."""

    exit_code = 1


class InputError(JobError):
    """The usage, the settings or the input is wrong."""

    exit_code = 2
