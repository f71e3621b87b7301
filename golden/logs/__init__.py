"""Reads chat logs and traces, and makes conversations of them. It is pure, apart from `files.py`.

A log is made of rows. A row is a whole chat, or a span of a trace, which is one model call. Each format has a file in
`formats/` that reads its messages, their parts or its spans, into the shapes of `messages.py`. `sessions.py` joins
spans into chats, and `turns.py` makes a chat into a conversation.

What must stay true: nothing is misread or dropped in silence. A part that is known but has no step, such as an image,
is named. A part that is not known makes its chat an error.
"""
