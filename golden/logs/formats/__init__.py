"""A file for each format of log. Each has a `FORMAT`, and may hand what is nested in it back to the reader."""
