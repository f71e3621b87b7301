"""Replaces secrets, and text that varies from run to run, before anything is stored or shown."""
