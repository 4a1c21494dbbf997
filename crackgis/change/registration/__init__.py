"""Registering one survey on another from their cracks alone, coarse to fine.

1. `rigid` fits one window of cracks, by cross-correlation and then iterative closest points.
2. `windows` finds one window from afar, and starts each next window from its nearest fitted neighbour.
3. `warp` blends those fits into one smooth correction, and refines it to take out local distortion.
"""
