"""Users' files in; models, results and checkpoints out."""
