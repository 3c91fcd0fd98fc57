"""What a fit sees of a film: labelled clips, their split, and samples of them."""
