"""Identification: a film in, its law out, by the default search or as Wei & Billings published it."""
