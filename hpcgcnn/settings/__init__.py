"""Every setting, declared once; and decks, which hold their values."""
