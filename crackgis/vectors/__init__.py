"""Reading the user's own vector files: an area of interest, sections or road centrelines."""
