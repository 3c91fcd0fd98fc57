"""Many runs of one deck: scaling studies, and the table of a sweep."""
