"""The market agent's one tool, whose live answer changes by the minute."""

import os
import urllib.parse
import urllib.request


def web_search(query):
    with urllib.request.urlopen(f"{os.environ['SEARCH_URL']}?{urllib.parse.urlencode({'q': query})}") as response:
        return response.read().decode()
