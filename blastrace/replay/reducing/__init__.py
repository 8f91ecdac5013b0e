"""The parts of `reduce`: the search for a small failure, and the files that show it."""
