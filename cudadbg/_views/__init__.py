"""Every way to look at a report. These modules import the report model and nothing upstream of it."""
