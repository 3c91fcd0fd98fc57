"""A result in other formats: tables, frames, equations and code."""
