"""Users' files: `reading.py` opens any of them, and `writing.py` saves tables."""
