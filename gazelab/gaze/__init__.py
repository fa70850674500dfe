"""Eye-position signals: reading, filtering, events, features and quality."""
