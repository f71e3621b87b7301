"""The work of the commands that do more than check: one file for each, with no printing and no prompts."""
