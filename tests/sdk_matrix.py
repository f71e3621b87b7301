"""The bots of `sdk_bots`, and a step that suits them all."""

# For each bot: the packages that it needs, and what leaves it when the server fails.
BOTS = {
    "openai_sync": ("openai", "InternalServerError"),
    "openai_async": ("openai", "InternalServerError"),
    "openai_aiohttp": ("openai aiohttp", "InternalServerError"),
    "azure": ("openai", "InternalServerError"),
    "responses": ("openai", "InternalServerError"),
    "anthropic": ("anthropic", "InternalServerError"),
    "gemini_sync": ("google.genai", "ServerError"),
    "gemini_async": ("google.genai", "ServerError"),
    "ollama": ("ollama", "ResponseError"),
    "litellm": ("litellm", "InternalServerError"),
    "litellm_anthropic": ("litellm", "InternalServerError"),
    "pydantic_ai": ("pydantic_ai", "ModelServerError"),
    "pydantic_ai_anthropic": ("pydantic_ai anthropic", "ModelServerError"),
    "pydantic_ai_gemini": ("pydantic_ai google.genai", "ModelServerError"),
    "openai_agents": ("agents", "InternalServerError"),
    "langgraph": ("langchain langchain_openai", "OpenAIAPIError"),
}
TOOLS = {"tools": [{"tool": "weather", "args": {"city": city}} for city in ("Oslo", "Zürich")]}
