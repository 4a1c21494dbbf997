"""Keeping each crack's identity from survey to survey."""
