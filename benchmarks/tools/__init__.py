"""For maintainers: fault drills, engine parity, reworded games and the docs' tables."""
