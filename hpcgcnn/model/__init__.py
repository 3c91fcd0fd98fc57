"""Laws and networks: what is stored, printed, exported and compiled."""
