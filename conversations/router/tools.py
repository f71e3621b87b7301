"""What the routing bot can do. Each gives the facts that an answer is written from."""


def search_help(query):
    articles = {"password": "Reset it under Settings, then Security.", "export": "Reports export as CSV or PDF."}
    return next((text for word, text in articles.items() if word in query.lower()), "No article was found.")


def look_up_billing(query):
    return "The card was charged twice on 2 January. The second charge is being refunded."


def escalate(query):
    return "A person will reply within an hour."
