"""Training, adapting and scoring models. Scoring `fast` needs no torch."""
