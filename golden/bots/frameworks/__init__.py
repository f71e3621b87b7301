"""The frameworks that golden knows, with a file for each. To add one, write its file and put it in `FRAMEWORKS`."""

from golden.bots.frameworks import (
    cohere,
    google_adk,
    langchain,
    litellm,
    openai_agents,
    pydantic_ai,
    recipes,
    smolagents,
    strands,
)
from golden.providers import PROVIDERS

FRAMEWORKS = [
    pydantic_ai.LIBRARY,
    openai_agents.LIBRARY,
    langchain.LIBRARY,
    google_adk.LIBRARY,
    strands.LIBRARY,
    smolagents.LIBRARY,
    litellm.LIBRARY,
    cohere.LIBRARY,
    *recipes.LIBRARIES,
]
LIBRARIES = [*FRAMEWORKS, *(provider.SDK for provider in PROVIDERS)]
LIBRARY_MODULES = tuple(name for each in LIBRARIES for name in each.modules)  # How their modules' names begin.
OUTPUT_TOOLS = "|".join(each.output_tools for each in FRAMEWORKS if each.output_tools)
