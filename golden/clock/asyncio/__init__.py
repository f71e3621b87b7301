"""Puts the tasks that a play starts on its clock, while the rest of the event loop keeps real time."""
