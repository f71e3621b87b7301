"""Pure comparison of a conversation with what happened when it was played."""
