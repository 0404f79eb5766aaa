"""The debugger's side in the worker: it stops the device, looks into it, and goes back through its past."""
