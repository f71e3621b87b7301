"""One small bot on each SDK, written as its documentation has it. Each keeps a history, and runs the `weather` tool.

`stream` turns streaming on, and `typed` asks for a `Forecast`.
"""

import json
import os

import pydantic

SYSTEM = "You report the weather.\nBe brief."
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
FUNCTION = {"name": "weather", "description": "Look up the weather.", "parameters": SCHEMA}
CHAT_TOOLS = [{"type": "function", "function": FUNCTION}]


class Forecast(pydantic.BaseModel):
    city: str
    degrees: int


def weather(city: str) -> str:
    """Look up the weather."""
    return f"sunny in {city}"


def _chat_results(message):
    return [
        {"role": "tool", "tool_call_id": call.id, "content": weather(**json.loads(call.function.arguments))}
        for call in message.tool_calls or ()
    ]


def openai_sync(stream=False, typed=False, client=None):
    import openai

    chat = (client or openai.OpenAI()).chat.completions
    history = [{"role": "system", "content": SYSTEM}]

    def say(text):
        history.append({"role": "user", "content": text})
        if typed:
            return chat.parse(model="m", messages=history, response_format=Forecast).choices[0].message.parsed
        while True:
            if stream:
                with chat.stream(model="m", messages=history, tools=CHAT_TOOLS) as events:
                    message = events.get_final_completion().choices[0].message
            else:
                message = chat.create(model="m", messages=history, tools=CHAT_TOOLS).choices[0].message
            history.extend([message, *_chat_results(message)])
            if not message.tool_calls:
                return message

    return say


def azure(**options):
    import openai

    return openai_sync(client=openai.AzureOpenAI(api_version="2024-10-21"), **options)


def openai_async(stream=False, typed=False, **client):
    import openai

    chat = openai.AsyncOpenAI(**client).chat.completions
    history = [{"role": "system", "content": SYSTEM}]

    async def say(text):
        history.append({"role": "user", "content": text})
        if typed:
            return (await chat.parse(model="m", messages=history, response_format=Forecast)).choices[0].message.parsed
        while True:
            if stream:
                async with chat.stream(model="m", messages=history, tools=CHAT_TOOLS) as events:
                    completion = await events.get_final_completion()
            else:
                completion = await chat.create(model="m", messages=history, tools=CHAT_TOOLS)
            message = completion.choices[0].message
            history.extend([message.model_dump(), *_chat_results(message)])
            if not message.tool_calls:
                return completion

    return say


def openai_aiohttp(**options):
    import openai

    return openai_async(http_client=openai.DefaultAioHttpClient(), **options)


def responses(stream=False, typed=False, by_id=False):
    import openai

    api = openai.OpenAI(_strict_response_validation=True).responses
    history, previous = [], {}

    def say(text):
        history.append({"role": "user", "content": text})
        if typed:
            return api.parse(model="m", input=history, text_format=Forecast).output_parsed
        while True:
            request = dict(model="m", instructions=SYSTEM, input=history, tools=[{"type": "function", **FUNCTION}])
            if stream:
                with api.stream(**request, **previous) as events:
                    response = events.get_final_response()
            else:
                response = api.create(**request, **previous)
            history.extend(response.output)
            if by_id:
                history.clear()
                previous["previous_response_id"] = response.id
            calls = [item for item in response.output if item.type == "function_call"]
            for call in calls:
                output = weather(**json.loads(call.arguments))
                history.append({"type": "function_call_output", "call_id": call.call_id, "output": output})
            if not calls:
                return response

    return say


def anthropic(stream=False, typed=False):
    import anthropic

    api = anthropic.AsyncAnthropic(_strict_response_validation=True).messages
    history = []
    request = dict(model="m", max_tokens=100, system=SYSTEM, messages=history)
    tools = [{"name": "weather", "description": FUNCTION["description"], "input_schema": SCHEMA}]

    async def say(text):
        history.append({"role": "user", "content": text})
        if typed:
            return (await api.parse(**request, output_format=Forecast)).parsed_output
        while True:
            if stream:
                async with api.stream(**request, tools=tools) as events:
                    message = await events.get_final_message()
            else:
                message = await api.create(**request, tools=tools)
            history.append({"role": "assistant", "content": message.content})
            if not (calls := [block for block in message.content if block.type == "tool_use"]):
                return message
            results = [{"type": "tool_result", "tool_use_id": c.id, "content": weather(**c.input)} for c in calls]
            history.append({"role": "user", "content": results})

    return say


def _gemini_config(typed):
    if typed:
        return {"response_mime_type": "application/json", "response_schema": Forecast}
    return {"system_instruction": SYSTEM, "tools": [weather], "temperature": 0.5}


def gemini_sync(stream=False, typed=False):
    from google import genai

    client = genai.Client()
    chat = client.chats.create(model="m", config=_gemini_config(typed))

    def say(text, client=client):
        if stream:
            return "".join(chunk.text or "" for chunk in chat.send_message_stream(text))
        return chat.send_message(text).parsed if typed else chat.send_message(text).text

    return say


async def gemini_async(stream=False, typed=False):
    from google import genai

    client = genai.Client()
    chat = client.aio.chats.create(model="m", config=_gemini_config(typed))

    async def say(text, client=client):
        if stream:
            return "".join([chunk.text or "" async for chunk in await chat.send_message_stream(text)])
        response = await chat.send_message(text)
        return response.parsed if typed else response.text

    return say


def ollama(stream=False, typed=False):
    import ollama

    client = ollama.Client()
    history = [{"role": "system", "content": SYSTEM}]

    def say(text):
        history.append({"role": "user", "content": text})
        if typed:
            content = client.chat("m", history, format=Forecast.model_json_schema()).message.content
            return Forecast.model_validate_json(content)
        while True:
            response = client.chat("m", history, tools=[weather], stream=stream, options={"temperature": 0.5})
            parts = [chunk.message for chunk in (response if stream else [response])]
            calls = [call for part in parts for call in part.tool_calls or ()]
            content, thinking = ("".join(part.get(key) or "" for part in parts) for key in ("content", "thinking"))
            history.append({"role": "assistant", "content": content, "thinking": thinking, "tool_calls": calls})
            for call in calls:
                result = weather(**call.function.arguments)
                history.append({"role": "tool", "tool_name": call.function.name, "content": result})
            if not calls:
                return content

    return say


def litellm(stream=False, typed=False, model="openai/gpt-4o-mini", base="OPENAI_BASE_URL"):
    import litellm

    history = [{"role": "system", "content": SYSTEM}]
    request = dict(model=model, api_base=os.environ[base], messages=history)

    async def say(text):
        history.append({"role": "user", "content": text})
        if typed:
            response = await litellm.acompletion(**request, response_format=Forecast)
            return Forecast.model_validate_json(response.choices[0].message.content)
        while True:
            response = await litellm.acompletion(**request, tools=CHAT_TOOLS, stream=stream)
            if stream:
                response = litellm.stream_chunk_builder([chunk async for chunk in response])
            message = response.choices[0].message
            kept = message.model_dump(include={"role", "content", "tool_calls"})
            history.extend([kept, *_chat_results(message)])
            if not message.tool_calls:
                return response

    return say


def litellm_anthropic(**options):
    return litellm(model="anthropic/claude-haiku-4-5", base="ANTHROPIC_BASE_URL", **options)


def pydantic_ai(stream=False, typed=False, model="openai:gpt-4o-mini"):
    from pydantic_ai import Agent

    import golden

    async def drain(context, events):
        async for _ in events:
            pass

    agent = Agent(model, instructions=SYSTEM, tools=[weather], output_type=Forecast if typed else str)
    return golden.agent(agent, event_stream_handler=drain) if stream else agent


def pydantic_ai_anthropic(**options):
    return pydantic_ai(model="anthropic:claude-haiku-4-5", **options)


def pydantic_ai_gemini(**options):
    return pydantic_ai(model="google:gemini-2.5-flash", **options)


def openai_agents(stream=False, typed=False):
    from agents import Agent, Runner, function_tool

    agent = Agent("Weather", instructions=SYSTEM, model="m", tools=[function_tool(weather)])
    agent.output_type = Forecast if typed else None
    history = []

    async def say(text):
        result = Runner.run_streamed(agent, [*history, {"role": "user", "content": text}])
        async for _ in result.stream_events():
            pass
        history[:] = result.to_input_list()
        return result.final_output

    return say if stream else agent


def langgraph(stream=False, typed=False):
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI

    model = ChatOpenAI(model="gpt-4o-mini", streaming=stream)
    return create_agent(model, [weather], system_prompt=SYSTEM, response_format=Forecast if typed else None)
