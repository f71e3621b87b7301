"""The frameworks that a recipe in the manual turns into a bot. golden only knows their code and keeps them quiet."""

from golden.libraries import Library

_QUIET_CREWAI = {
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TRACING_ENABLED": "false",
}

LIBRARIES = (
    Library(("agent_framework.", "agent_framework_"), contexts=("FunctionInvocationContext",)),
    Library(("agno.",), quiet={"AGNO_TELEMETRY": "false"}, contexts=("RunContext", "Agent", "Team")),
    Library(("autogen_agentchat.", "autogen_core.", "autogen_ext."), contexts=("CancellationToken",)),
    Library(("crewai.", "crewai_core."), quiet=_QUIET_CREWAI),
    Library(("haystack.",), quiet={"HAYSTACK_TELEMETRY_ENABLED": "False"}),
    Library(("llama_index.",)),
    # Gradio is a server, and an error that it catches has left the bot. So its modules are not listed.
    Library((), quiet={"GRADIO_ANALYTICS_ENABLED": "False"}),
)
