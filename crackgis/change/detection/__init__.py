"""Change detection between two registered epochs.

1. `matching` pairs each segment with a crack of the other survey.
2. `visibility` asks, where there is none, what the other flight showed there.
3. `reasons` lists why a missing crack may not be change.
4. `statuses` decides, and `tables` joins the segments into rows.
"""
