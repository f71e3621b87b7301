"""Each framework, asked in a play, says that its telemetry is off. None is run, so nothing could be sent if it were on."""

from importlib.util import find_spec

import pytest

IS_ON = {
    "agno": "from agno.agent import Agent\ndef is_on():\n  agent = Agent()\n  agent.initialize_agent()\n  return agent.telemetry",
    "crewai": "from crewai.telemetry import Telemetry\ndef is_on(): return Telemetry().ready",
    "gradio": "from gradio.analytics import analytics_enabled as is_on",
    "haystack": "from haystack.telemetry._telemetry import telemetry\ndef is_on(): return telemetry is not None",
}


@pytest.mark.parametrize("package", IS_ON)
def test_telemetry_is_off(project, package):
    if not find_spec(package):
        pytest.skip(f"{package} is not installed")
    project.configure(
        'env = {HOME = "{tmp}", CREWAI_STORAGE_DIR = "{tmp}"}', bot=f"{IS_ON[package]}\ndef say(text): return is_on()"
    )
    project.conversation({"say": "a", "reply": False})
    result = project.golden("check")
    assert result.returncode == 0, result.output
