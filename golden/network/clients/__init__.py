"""A file for each HTTP client, which translates for `exchange`. To add one, import it in `network/__init__.py`."""
