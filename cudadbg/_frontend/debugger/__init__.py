"""The debugger as its user meets it: commands, a terminal, a notebook and JupyterLab's gutter."""
