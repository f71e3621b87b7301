"""A bot is run under real instrumentation, its export is imported, and the same bot then passes."""

import sys

import pytest

TOOL = '''
    def weather(city: str) -> str:
        """Look the weather up."""
        return f"3C in {city}"
'''
BOTS = {
    "chat": """
        import json, openai
        from tools import weather
        TOOLS = [{"type": "function", "function": {"name": "weather", "parameters": {"type": "object"}}}]
        class Bot:
            def __init__(self): self.history = [{"role": "system", "content": "You tell people the weather."}]
            def say(self, text):
                create, asked = openai.OpenAI().chat.completions.create, {"role": "user", "content": text}
                assert create(model="m", messages=[{"role": "system", "content": "Screen this for abuse."}, asked]).choices[0].message.content == "fine"
                self.history.append(asked)
                while True:
                    self.history.append(answer := create(model="m", messages=self.history, tools=TOOLS).choices[0].message)
                    if not answer.tool_calls: return answer.content
                    self.history += [{"role": "tool", "tool_call_id": each.id, "content": weather(**json.loads(each.function.arguments))} for each in answer.tool_calls]
    """,
    "responses": """
        import json, openai
        from tools import weather
        class Bot:
            def __init__(self): self.history = []
            def say(self, text):
                create = openai.OpenAI().responses.create
                assert create(model="m", instructions="Screen this for abuse.", input=text).output_text == "fine"
                self.history.append({"role": "user", "content": text})
                while True:
                    answer = create(model="m", instructions="You tell people the weather.", input=self.history, tools=[{"type": "function", "name": "weather"}])
                    self.history += [each.model_dump(exclude_none=True) for each in answer.output]
                    if not (calls := [each for each in answer.output if each.type == "function_call"]): return answer.output_text
                    self.history += [{"type": "function_call_output", "call_id": each.call_id, "output": weather(**json.loads(each.arguments))} for each in calls]
    """,
    "pydantic-ai": """
        import pydantic_ai
        from tools import weather
        guard = pydantic_ai.Agent("openai:gpt-4o-mini", instructions="Screen this for abuse.")
        agent = pydantic_ai.Agent("openai:gpt-4o-mini", instructions="You tell people the weather.", tools=[weather])
        class Bot:
            history = None
            def say(self, text):
                assert guard.run_sync(text).output == "fine"
                result = agent.run_sync(text, message_history=self.history)
                self.history = result.all_messages()
                return result.output
    """,
}
INSTRUMENTS = {
    "opentelemetry.instrumentation.genai.openai": "module.OpenAIInstrumentor().instrument()",
    "openinference.instrumentation.openai": "module.OpenAIInstrumentor().instrument()",
    "pydantic_ai": "module.Agent.instrument_all()",
}
EXPORTS = {
    "console": "print(*(span.to_json() for span in spans), sep='\\n')",
    "OTLP": "print(json.dumps(MessageToDict(encode_spans(spans))))",
}
PRODUCTION = """
    import importlib, json
    from google.protobuf.json_format import MessageToDict
    from opentelemetry import trace
    from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
    trace.set_tracer_provider(provider := TracerProvider())
    provider.add_span_processor(SimpleSpanProcessor(exporter := InMemorySpanExporter()))
    module = importlib.import_module({package!r})
    {instrument}
    from bot import Bot
    for name in ("Ana", "Bob"):
        bot = Bot()
        for text in (f"I am {{name}}. Weather?", "Thanks"):
            with trace.get_tracer("app").start_as_current_span("turn"):
                bot.say(text)
    spans = exporter.get_finished_spans()
    {export}
"""
CALLS = {"tools": [{"tool": "weather", "args": {"city": city}} for city in ("Oslo", "Tromsø")]}


@pytest.mark.parametrize(
    ("package", "bot", "export"),
    [
        *(
            (package, bot, export)
            for package in list(INSTRUMENTS)[:2]
            for bot, export in (("chat", "console"), ("responses", "OTLP"))
        ),
        ("pydantic_ai", "pydantic-ai", "OTLP"),
    ],
)
def test_what_real_instrumentation_exports_replays(project, provider, package, bot, export):
    pytest.importorskip(package), pytest.importorskip("opentelemetry.exporter.otlp.proto.common")
    project.write("tools.py", TOOL)
    project.write("bot.py", BOTS[bot])
    project.write(
        "production.py", PRODUCTION.format(package=package, instrument=INSTRUMENTS[package], export=EXPORTS[export])
    )
    scripts = [[["fine", CALLS, f"Cold, {name}."], ["fine", "Welcome."]] for name in ("Ana", "Bob")]
    provider.steps = [step for chat in scripts for turn in chat for step in turn]
    capture = {
        "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "span_only",
        "OTEL_SEMCONV_STABILITY_OPT_IN": "gen_ai_latest_experimental",
    }
    exported = project.run(sys.executable, "production.py", **provider.env, **capture)
    assert exported.returncode == 0, exported.output
    project.write("spans.json", exported.stdout.encode())
    project.configure('bot = "bot:Bot.say"\ntools = {weather = "tools:weather"}')
    project.edit("tools.py", 'return f"3C in {city}"', "raise AssertionError")
    for args in (["import", "spans.json", "--out", "conversations"], ["check", "--update"], ["check"]):
        assert (result := project.golden(*args)).returncode == 0, result.output
    imported = [project.read(f"conversations/spans-00{n}.json")["turns"] for n in (1, 2)]
    assert [[turn["script"] for turn in turns] for turns in imported] == scripts and "total=2" in result.output
    assert imported[1][0]["stubs"] == {
        "weather": [{"when": city, "returns": f"3C in {city}"} for city in ("Oslo", "Tromsø")]
    }


@pytest.mark.parametrize(
    ("package", "dump"),
    [
        (
            "pydantic_ai",
            "module.Agent('openai:gpt-4o-mini', tools=[weather]).run_sync('Weather?').all_messages_json().decode()",
        ),
        (
            "agents",
            "json.dumps(module.Runner.run_sync(module.Agent('a', model='m', tools=[module.function_tool(weather)]), 'Weather?').to_input_list())",
        ),
        (
            "langchain.agents",
            "json.dumps([each.model_dump() for each in module.create_agent('openai:m', [weather]).invoke({'messages': ['Weather?']})['messages']])",
        ),
        (
            "google.genai",
            "json.dumps([(chat := (client := module.Client()).chats.create(model='m', config={'tools': [weather]})).send_message('Weather?'), [each.model_dump() for each in chat.get_history()]][1])",
        ),
    ],
    ids=["pydantic-ai", "OpenAI Agents", "LangChain", "Gemini"],
)
def test_a_frameworks_own_history_imports(project, provider, package, dump):
    pytest.importorskip(package)
    project.write("tools.py", TOOL)
    provider.steps = [CALLS, "Cold."]
    dumped = project.run(
        sys.executable,
        "-c",
        f"import json, {package} as module\nfrom tools import weather\nprint({dump})",
        **provider.env,
    )
    project.write("log.json", dumped.stdout.encode())
    project.configure('tools = {weather = "tools:weather"}')
    assert (result := project.golden("import", "log.json", "--out", "conversations")).returncode == 0, (
        dumped.stderr + result.output
    )
    (turn,) = project.read("conversations/log-001.json")["turns"]
    assert (turn["say"], turn["script"], turn["stubs"]["weather"][1]["returns"]) == (
        "Weather?",
        [CALLS, "Cold."],
        "3C in Tromsø",
    )
