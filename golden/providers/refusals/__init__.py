"""The requests that providers refuse, with a table of rules for each API.

Each rule's source is a report of the real error, as `owner/repository#number` on GitHub, or the provider's SDK or
docs. A false alarm is nearly as bad as a miss, so a rule that cannot tell lets the request through.
"""
