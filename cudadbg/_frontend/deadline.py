"""The deadline of the test that is running, if any. The pytest plugin sets it."""

seconds: float | None = None
