"""Makes text of problems, for people and for programs."""
