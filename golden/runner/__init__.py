"""Connects `check` to the test runner or command that calls it."""
