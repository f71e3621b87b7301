"""The conversation file: its types, its reading and its writing."""
