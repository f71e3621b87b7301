"""One small bot on each SDK, written as its documentation has it. Each keeps a history, and runs the `weather` tool.

`stream` turns streaming on, and `typed` asks for a `Forecast`.
"""

import json
import os

import pydantic

SYSTEM = "You report the weather.\nBe brief."
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
FUNCTION = {"name": "weather", "description": "Look up the weather.", "parameters": SCHEMA}
BEDROCK_CLAUDE = "us.anthropic.claude-sonnet-4-5-20250929-v1:0"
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


def anthropic(stream=False, typed=False, client="AsyncAnthropic", model="m"):
    import anthropic

    api = getattr(anthropic, client)(
        base_url=os.environ["ANTHROPIC_BASE_URL"], _strict_response_validation=True
    ).messages
    history = []
    request = dict(model=model, max_tokens=100, system=SYSTEM, messages=history)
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


def anthropic_bedrock(model=BEDROCK_CLAUDE, **options):
    return anthropic(client="AsyncAnthropicBedrock", model=model, **options)


def anthropic_vertex(model="claude-sonnet-4-5@20250929", **options):
    return anthropic(client="AsyncAnthropicVertex", model=model, **options)


def bedrock_client(**options):
    import boto3

    return boto3.client("bedrock-runtime", endpoint_url=os.environ["ANTHROPIC_BASE_URL"], **options)


def _joined_converse(events):
    blocks = {}
    for event in events:
        ((kind, fields),) = event.items()
        if kind == "contentBlockStart":
            blocks[fields["contentBlockIndex"]] = {"toolUse": fields["start"]["toolUse"] | {"input": ""}}
        elif kind == "contentBlockDelta":
            block, delta = blocks.setdefault(fields["contentBlockIndex"], {}), fields["delta"]
            if "reasoningContent" in delta:
                block, delta = (
                    block.setdefault("reasoningContent", {}).setdefault("reasoningText", {}),
                    delta["reasoningContent"],
                )
            elif "toolUse" in delta:
                block, delta = block["toolUse"], delta["toolUse"]
            block |= {key: block.get(key, "") + value for key, value in delta.items()}
        elif kind == "contentBlockStop" and (call := blocks[fields["contentBlockIndex"]].get("toolUse")):
            call["input"] = json.loads(call["input"])
    return {"role": "assistant", "content": list(blocks.values())}


def converse(stream=False, typed=False, **fields):
    client, history = bedrock_client(), []
    spec = {"name": "weather", "description": FUNCTION["description"], "inputSchema": {"json": SCHEMA}}
    request = dict(modelId=BEDROCK_CLAUDE, system=[{"text": SYSTEM}], messages=history, **fields)

    def say(text):
        history.append({"role": "user", "content": [{"text": text}]})
        if typed:
            forecast = {"toolSpec": {"name": "forecast", "inputSchema": {"json": Forecast.model_json_schema()}}}
            config = {"tools": [forecast, {"cachePoint": {"type": "default"}}], "toolChoice": {"any": {}}}
            return client.converse(**request, toolConfig=config)["output"]["message"]["content"][0]["toolUse"]["input"]
        while True:
            asked = request | {"toolConfig": {"tools": [{"toolSpec": spec}]}}
            message = (
                _joined_converse(client.converse_stream(**asked)["stream"])
                if stream
                else client.converse(**asked)["output"]["message"]
            )
            history.append(message)
            if not (calls := [block["toolUse"] for block in message["content"] if "toolUse" in block]):
                return message["content"][-1]["text"]
            results = [{"toolUseId": c["toolUseId"], "content": [{"text": weather(**c["input"])}]} for c in calls]
            history.append({"role": "user", "content": [{"toolResult": result} for result in results]})

    return say


def _joined_claude(events):
    blocks = []
    for event in (json.loads(each["chunk"]["bytes"]) for each in events):
        if event["type"] == "content_block_start":
            blocks.append(event["content_block"])
        elif event["type"] == "content_block_delta":
            blocks[-1] |= {
                key: blocks[-1].get(key, "") + value for key, value in event["delta"].items() if key != "type"
            }
        elif event["type"] == "content_block_stop" and "partial_json" in blocks[-1]:
            blocks[-1]["input"] = json.loads(blocks[-1].pop("partial_json"))
    return blocks


def invoke_model(stream=False, typed=False):
    client, history = bedrock_client(), []
    request = dict(anthropic_version="bedrock-2023-05-31", max_tokens=100, system=SYSTEM, messages=history)
    tools = [{"name": "weather", "description": FUNCTION["description"], "input_schema": SCHEMA}]

    def ask(**more):
        asked = dict(modelId=BEDROCK_CLAUDE, body=json.dumps(request | more))
        if stream:
            return _joined_claude(client.invoke_model_with_response_stream(**asked)["body"])
        return json.load(client.invoke_model(**asked)["body"])["content"]

    def say(text):
        history.append({"role": "user", "content": text})
        if typed:
            return json.loads(
                ask(output_config={"format": {"type": "json_schema", "schema": Forecast.model_json_schema()}})[0][
                    "text"
                ]
            )
        while True:
            history.append({"role": "assistant", "content": (content := ask(tools=tools))})
            if not (calls := [block for block in content if block["type"] == "tool_use"]):
                return content[-1]["text"]
            results = [{"type": "tool_result", "tool_use_id": c["id"], "content": weather(**c["input"])} for c in calls]
            history.append({"role": "user", "content": results})

    return say


def _joined_interaction(events):
    id, steps = None, []
    for event in (each.model_dump(exclude_none=True) for each in events):
        match event:
            case {"event_type": "error"}:
                raise RuntimeError(event["error"]["message"])
            case {"interaction": interaction}:
                id = interaction["id"]
            case {"step": step}:
                steps.append(step)
            case {"delta": {"type": "text", "text": text}}:
                steps[-1].setdefault("content", [{"type": "text", "text": ""}])[0]["text"] += text
            case {"delta": {"type": "thought_summary", "content": content}}:
                steps[-1]["summary"] = [content]
            case {"delta": {"signature": signature}}:
                steps[-1]["signature"] = signature
            case {"delta": {"arguments": piece}}:
                steps[-1]["arguments"] = (steps[-1]["arguments"] or "") + piece
            case {"event_type": "step.stop"} if "arguments" in steps[-1]:
                steps[-1]["arguments"] = json.loads(steps[-1]["arguments"])
    return id, steps


def interactions(stream=False, typed=False, by_id=False, model="gemini-3-flash-preview"):
    from google import genai

    client = genai.Client()
    history, previous = [], {}

    def say(text):
        history.append({"type": "user_input", "content": [{"type": "text", "text": text}]})
        if typed:
            wanted = {"type": "text", "mime_type": "application/json", "schema": Forecast.model_json_schema()}
            return Forecast.model_validate_json(
                client.interactions.create(model=model, input=text, response_format=wanted).output_text
            )
        while True:
            request = dict(
                model=model, system_instruction=SYSTEM, input=history, tools=[{"type": "function", **FUNCTION}]
            )
            answer = client.interactions.create(**request, **previous, stream=stream)
            id, steps = (
                _joined_interaction(answer) if stream else (answer.id, [step.model_dump() for step in answer.steps])
            )
            history.extend(steps)
            if by_id:
                history.clear()
                previous["previous_interaction_id"] = id
            calls = [step for step in steps if step["type"] == "function_call"]
            for call in calls:
                result = weather(**call["arguments"])
                history.append(
                    {"type": "function_result", "call_id": call["id"], "name": call["name"], "result": result}
                )
            if not calls:
                return steps[-1]["content"][0]["text"] if stream else answer.output_text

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


def litellm_bedrock(**options):
    return litellm(model=f"bedrock/{BEDROCK_CLAUDE}", base="ANTHROPIC_BASE_URL", **options)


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


def pydantic_ai_bedrock(**options):
    from pydantic_ai.models.bedrock import BedrockConverseModel
    from pydantic_ai.providers.bedrock import BedrockProvider

    return pydantic_ai(
        model=BedrockConverseModel(BEDROCK_CLAUDE, provider=BedrockProvider(bedrock_client=bedrock_client())), **options
    )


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
