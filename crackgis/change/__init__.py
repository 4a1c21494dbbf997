"""What changed between surveys of one pavement.

Each survey is an epoch, with its cracks cut into short segments. `registration` lays it on the earlier ones,
`detection` gives every segment a status, and `tracking` keeps each crack's identity. `trending` runs them.
"""
