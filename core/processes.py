"""Child processes."""

import signal


def describe_ending(status: int) -> str:
    """What happened to a process with this exit status, which is minus the signal's number if one killed it."""
    if status >= 0:
        return f"ended with status {status}"
    return f"was killed by signal {-status}{', as happens when memory runs out' * (-status == signal.SIGKILL)}"
