"""A file for each HTTP client, which only translates between that client and `exchange`."""
