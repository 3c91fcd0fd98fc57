"""The only scoring of a law: its forecasts, those of the baselines, and its stability in a long run."""
