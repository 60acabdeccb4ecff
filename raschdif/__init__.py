"""The front door: survey files, study files, tables, plots and reports."""
