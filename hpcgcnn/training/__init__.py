"""Trainers: arrays in, networks out."""
