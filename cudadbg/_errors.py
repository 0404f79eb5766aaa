"""Errors that are the user's to fix. Anything else that escapes is a bug in cudadbg."""


class CudadbgError(Exception):
    """Base of every error that cudadbg raises on purpose. Its message is complete without a traceback."""

    def _render_traceback_(self) -> list[str]:
        # IPython shows these lines in place of a traceback.
        return [f"{type(self).__name__}: {self}"]


class UsageError(CudadbgError):
    """A wrong option, argument or input file."""


class CompileError(CudadbgError):
    """The source does not build. The message is the compiler's, with the user's own line numbers."""


class SetupError(CudadbgError):
    """Something that the run needs is missing from this machine."""


class UnsupportedError(CudadbgError):
    """The chosen back end cannot run this code."""
