"""The frameworks that golden knows, with a file for each. To add one, write its file and put it in `FRAMEWORKS`."""

from golden.bots.frameworks import cohere, langchain, litellm, openai_agents, pydantic_ai
from golden.providers import PROVIDERS

FRAMEWORKS = [pydantic_ai.LIBRARY, openai_agents.LIBRARY, langchain.LIBRARY, litellm.LIBRARY, cohere.LIBRARY]
LIBRARIES = [*FRAMEWORKS, *(provider.SDK for provider in PROVIDERS)]
OUTPUT_TOOLS = "|".join(each.output_tools for each in FRAMEWORKS if each.output_tools)
