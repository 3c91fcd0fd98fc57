"""Series, and the models that forecast them: networks over a window of lags."""
