"""LiteLLM, whose answers have the shape of OpenAI's."""

from golden.libraries import Library
from golden.providers import openai_chat

_QUIET = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True"}
LIBRARY = Library(("litellm.",), user_agent=r".*litellm/", quiet=_QUIET, text_of=openai_chat.text_of)
