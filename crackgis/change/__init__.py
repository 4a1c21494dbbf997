"""What changed between surveys of one pavement."""
