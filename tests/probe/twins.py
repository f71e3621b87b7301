"""Bots with one bug each, on every stack. `MENDED` turns each into its mended twin."""

TOOL = {"say": "Refund order 7", "script": [{"tool": "refund", "args": {"order": 7}}, "It is done."]}
CHAT = {"say": "When do you open?", "script": ["We open at nine."]}
ANA = CHAT | {"with": {"user": "ana"}}
REFUND = '''
def refund(order: int) -> str:
    """Refund an order."""
    return "refunded"
'''
WEATHER = {
    "say": "Weather?",
    "script": ["Sunny."],
    "stubs": {"GET https://weather.example.com/*": {"returns": {"sky": "sun"}}},
}

# By stack and kind: the package that it needs, a happy turn, and the bot, whose name is `say`.
TWINS = {
    ("anthropic", "refused-request"): ("anthropic", CHAT, """
        def say():
            history = []
            def turn(text):
                asked = {"role": "user", "content": text}
                answer = anthropic.Anthropic().messages.create(model="claude-haiku-4-5", max_tokens=99, messages=[*history, asked])
                if answer.content or not MENDED:
                    history.extend([asked, {"role": "assistant", "content": answer.content}])
                return "".join(block.text for block in answer.content)
            return turn
    """),
    ("anthropic", "no-recovery"): ("anthropic", CHAT, """
        busy = False
        async def say(text):
            global busy
            if busy:
                yield "One moment."
                return
            busy = True
            try:
                messages = [{"role": "user", "content": text}]
                async with anthropic.AsyncAnthropic().messages.stream(model="m", max_tokens=99, messages=messages) as stream:
                    async for piece in stream.text_stream:
                        yield piece
            except Exception:
                yield "Sorry."
            finally:
                busy = busy and not MENDED
            busy = False
    """),
    ("responses", "endless-loop"): ("openai", TOOL, """
        import itertools
        def say(text):
            last, items = None, text
            for _ in range(8) if MENDED else itertools.count():
                answer = openai.OpenAI().responses.create(model="m", input=items, previous_response_id=last, tools=[{"type": "function", "name": "refund"}])
                items = [{"type": "function_call_output", "call_id": each.call_id, "output": refund(7)} for each in answer.output if each.type == "function_call"]
                if not items:
                    return answer.output_text
                last = answer.id
    """),
    ("responses", "crossed-users"): ("openai", ANA, """
        latest = {}
        def say(text, user):
            key = user if MENDED else "everyone"
            answer = openai.OpenAI().responses.create(model="m", input=text, previous_response_id=latest.get(key))
            latest[key] = answer.id
            return answer.output_text
    """),
    ("gemini", "crash"): ("google.genai", CHAT, """
        def say(text):
            client = google.genai.Client()
            said = client.models.generate_content(model="gemini-2.5-flash", contents=text).text
            return (said or "Sorry." if MENDED else said).strip()
    """),
    ("gemini", "secret-shown"): ("google.genai", WEATHER, """
        import httpx, os
        def say(text):
            try:
                sky = httpx.get("https://weather.example.com/now", params={"appid": os.environ["WEATHER_API_KEY"]}).raise_for_status().json()
            except httpx.HTTPError as error:
                return "No weather." if MENDED else f"No weather: {error}"
            client = google.genai.Client()
            return client.models.generate_content(model="gemini-2.5-flash", contents=f"{text} {sky}").text
    """),
    ("pydantic-ai", "repeated-action"): ("pydantic_ai", TOOL, """
        agent = pydantic_ai.Agent("openai:gpt-4o-mini", tools=[refund])
        async def say(text):
            for _ in range(1 if MENDED else 3):
                try:
                    return (await agent.run(text)).output
                except pydantic_ai.ModelHTTPError:
                    pass
            return "Sorry."
    """),
    ("pydantic-ai", "lost-message"): ("pydantic_ai", CHAT, """
        import asyncio, contextlib
        agent = pydantic_ai.Agent("openai:gpt-4o-mini")
        def say():
            history, lock = [], asyncio.Lock() if MENDED else contextlib.nullcontext()
            async def turn(text):
                async with lock:
                    result = await agent.run(text, message_history=list(history))
                    history[:] = result.all_messages()
                    return result.output
            return turn
    """),
    ("agents", "refused-request"): ("agents", TOOL, """
        agent, history = agents.Agent(name="desk", model="gpt-4o-mini", tools=[agents.function_tool(refund)]), []
        async def say(text):
            kept = history[-6:]
            while MENDED and kept and kept[0].get("role") != "user":
                del kept[0]
            result = await agents.Runner.run(agent, [*kept, {"role": "user", "content": text}])
            history[:] = result.to_input_list()
            return result.final_output
    """),
    ("agents", "no-recovery"): ("agents", CHAT, """
        import asyncio
        agent = agents.Agent(name="desk", model="gpt-4o-mini")
        def say():
            lock = asyncio.Lock()
            async def turn(text):
                await lock.acquire()
                try:
                    result = await agents.Runner.run(agent, text)
                except Exception:
                    if MENDED:
                        lock.release()
                    return "Sorry."
                lock.release()
                return result.final_output
            return turn
    """),
    ("langgraph", "crossed-users"): ("langchain.agents", ANA, """
        from langgraph.checkpoint.memory import InMemorySaver
        def say():
            graph = langchain.agents.create_agent("openai:gpt-4o-mini", checkpointer=InMemorySaver())
            def turn(text, user):
                config = {"configurable": {"thread_id": user if MENDED else "1"}}
                return graph.invoke({"messages": [("user", text)]}, config)["messages"][-1].content
            return turn
    """),
    ("langgraph", "endless-loop"): ("langchain.agents", TOOL, """
        graph = langchain.agents.create_agent("openai:gpt-4o-mini", [refund])
        def say(text):
            return graph.invoke({"messages": [("user", text)]}, {"recursion_limit": 20 if MENDED else 10_000})["messages"][-1].content
    """),
    ("fastapi", "crash"): ("fastapi", CHAT | {"script": ['{"topic": "hours"}']}, """
        import httpx, json, openai
        app = fastapi.FastAPI()
        @app.post("/")
        async def sort(message: dict):
            said = (await openai.AsyncOpenAI().responses.create(model="m", input=message["text"])).output_text
            try:
                return json.loads(said)
            except ValueError if MENDED else ():
                return {"topic": "other"}
        async def say(text):
            async with httpx.AsyncClient(transport=httpx.ASGITransport(app, raise_app_exceptions=False)) as client:
                return (await client.post("http://app/", json={"text": text})).json()["topic"]
    """),
    ("fastapi", "lost-message"): ("fastapi", CHAT, """
        import contextlib, openai, threading
        from fastapi.testclient import TestClient
        app, saved, lock = fastapi.FastAPI(), {"history": []}, threading.Lock() if MENDED else contextlib.nullcontext()
        @app.post("/")
        def chat(message: dict):
            with lock:
                history = [*saved["history"][-10:], {"role": "user", "content": message["text"]}]
                said = openai.OpenAI().responses.create(model="m", input=history).output_text
                saved["history"] = [*history, {"role": "assistant", "content": said}]
            return said
        def say(text):
            return TestClient(app).post("/", json={"text": text}).json()
    """),
    ("terminal", "crash"): ("openai", CHAT, """
        while text := input("> "):
            try:
                said = openai.OpenAI().chat.completions.create(model="m", messages=[{"role": "user", "content": text}]).choices[0].message.content
            except openai.APIError:
                said = "Sorry."
            print((said or "Sorry." if MENDED else said).strip())
    """),
    ("terminal", "no-recovery"): ("openai", CHAT, """
        while text := input("> "):
            try:
                print(openai.OpenAI().responses.create(model="m", input=text).output_text)
            except openai.APIError if MENDED else openai.RateLimitError:
                print("Sorry.")
    """),
}  # fmt: skip
