"""The two kinds of error that the command line tells apart."""


class UsageError(ValueError):
    """A mistake in what the user asked for. It is shown as one line."""


class AgentError(Exception):
    """A fault inside an agent. It is shown with the agent's traceback, if there is one."""

    def __init__(self, cause: str, traceback: str = "") -> None:
        super().__init__(cause, traceback)
        self.cause, self.traceback = cause, traceback

    def __str__(self) -> str:
        return self.cause
