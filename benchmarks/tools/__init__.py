"""For maintainers: engine parity, reworded games and the docs' tables."""
