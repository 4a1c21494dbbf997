"""An inspector's edits and decisions, worked into a survey's own file."""
