"""The bots of `sdk_bots`, and a step that suits them all."""

# For each bot: the packages that it needs, and what leaves it when the server fails.
BOTS = {
    "openai_sync": ("openai", "InternalServerError"),
    "openai_async": ("openai", "InternalServerError"),
    "openai_aiohttp": ("openai aiohttp", "InternalServerError"),
    "azure": ("openai", "InternalServerError"),
    "responses": ("openai", "InternalServerError"),
    "anthropic": ("anthropic", "InternalServerError"),
    "anthropic_bedrock": ("anthropic boto3", "InternalServerError"),
    "anthropic_vertex": ("anthropic google.auth", "InternalServerError"),
    "converse": ("boto3", "InternalServerException"),
    "invoke_model": ("boto3", "InternalServerException"),
    "interactions": ("google.genai", "InternalServerError"),
    "gemini_sync": ("google.genai", "ServerError"),
    "gemini_async": ("google.genai", "ServerError"),
    "ollama": ("ollama", "ResponseError"),
    "litellm": ("litellm", "InternalServerError"),
    "litellm_anthropic": ("litellm", "InternalServerError"),
    "litellm_bedrock": ("litellm boto3", "ServiceUnavailableError"),
    "pydantic_ai": ("pydantic_ai", "ModelServerError"),
    "pydantic_ai_anthropic": ("pydantic_ai anthropic", "ModelServerError"),
    "pydantic_ai_gemini": ("pydantic_ai google.genai", "ModelServerError"),
    "pydantic_ai_bedrock": ("pydantic_ai boto3", "ModelServerError"),
    "openai_agents": ("agents", "InternalServerError"),
    "langgraph": ("langchain langchain_openai", "OpenAIAPIError"),
}
TOOLS = {"tools": [{"tool": "weather", "args": {"city": city}} for city in ("Oslo", "Zürich")]}
