"""One self-contained HTML page about a survey or a trend."""
