"""Failures that users can act on. Anything else that is raised is a fault of ours."""


class WCrafterError(Exception):
    """One line that names the cause and, where there is one, the way out."""


class Cancelled(WCrafterError):
    def __init__(self, message: str = "Cancelled.") -> None:
        super().__init__(message)
