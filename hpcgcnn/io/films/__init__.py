"""Films: from files or from arrays in memory to recordings, which are read a box at a time."""
