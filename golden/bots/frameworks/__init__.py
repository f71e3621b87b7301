"""The frameworks that golden knows, with a file for each. To add one, write its file and put it in `FRAMEWORKS`."""

from golden.bots.frameworks import langchain, litellm, openai_agents, pydantic_ai
from golden.providers import PROVIDERS

FRAMEWORKS = [langchain.LIBRARY, litellm.LIBRARY, openai_agents.LIBRARY, pydantic_ai.LIBRARY]
LIBRARIES = [*FRAMEWORKS, *(provider.SDK for provider in PROVIDERS)]
