"""Alligator and block cracking, by mathematical morphology on an image of the cracks in 3 cm pixels.

1. `candidates` draws the cracks a tile at a time, and takes each pixel's distance to the nearest one.
2. `fragments` closes the gaps in the cracks, and measures each region that they then enclose.
3. `blocks` scores the large fragments. `candidates` outlines the blocks, and the finely cracked areas.
4. `areas` keeps the outlines that hold at least four fragments, and gives them branches and a severity.
"""
