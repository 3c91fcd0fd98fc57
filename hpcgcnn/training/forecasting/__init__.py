"""Trainers of forecasters: a record in, a forecast model out."""
