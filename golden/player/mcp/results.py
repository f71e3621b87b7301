"""Converts between a stub and the JSON-RPC response to a call of an MCP tool."""

import json

import msgspec

from golden.conversation.types import ERROR_NAMES, Stub
from golden.providers.answers import failure
from golden.values import Json, Object, as_object, at, same

INTERNAL_ERROR = -32603
_ENVELOPE = ("resultType", "ttlMs", "cacheScope")  # These depend on the version of the protocol.
SERVER_INFO = "io.modelcontextprotocol/serverInfo"
_BLOCK_KEYS = frozendict(text="text", image="data", audio="data", resource="resource", resource_link="uri")


def response_of(stub: Stub, schema: Json) -> Object:
    """Return `result` or `error`, as a server would. `schema` is that of the tool's output, if it declares one."""
    if stub.error is not None and (isinstance(stub.error, int) or stub.error in ERROR_NAMES):
        return {"error": {"code": INTERNAL_ERROR, "message": failure(stub.error).message}}
    if stub.error is not None:
        return {"result": {"content": [_text(stub.error)], "isError": True}}
    value = stub.returns
    if at(value, "jsonrpc") == "2.0" and isinstance(at(value, "error"), dict):
        return {"error": value["error"]}
    if _is_whole_result(value):
        return {"result": value}
    items = value if isinstance(value, list) else [] if value is None else [value]  # As mcp's own server gives them.
    texts = (each if isinstance(each, str) else json.dumps(each, indent=2, ensure_ascii=False) for each in items)
    return {"result": {"content": list(map(_text, texts)), **_structured(value, schema)}}


def stub_of(response: Object, schema: Json) -> Object:
    """Return the shortest stub that gives this real response again."""
    if "error" in response:
        return {"returns": {"jsonrpc": "2.0", "error": response["error"]}}
    result = without_envelope(response["result"])
    result = {key: value for key, value in result.items() if (key, value) != ("isError", False)}
    texts = [at(block, "text") for block in result.get("content") or ()]
    values = [at(result, "structuredContent", "result"), *map(as_object, texts[:1]), *texts[:1], texts]
    shorter = [*(Stub(value) for value in values), *(Stub(error=text) for text in texts[:1] if text)]
    exact = (each for each in shorter if same(response_of(each, schema), {"result": result}))
    written: Object = msgspec.to_builtins(next(exact, Stub(result)))
    return written


def without_envelope(result: Object) -> Object:
    meta = {key: value for key, value in (result.get("_meta") or {}).items() if key != SERVER_INFO}
    bare = {key: value for key, value in result.items() if key not in (*_ENVELOPE, "_meta")}
    return bare | ({"_meta": meta} if meta else {})


def _text(text: str) -> Object:
    return {"type": "text", "text": text}


def _is_whole_result(value: Json) -> bool:
    blocks = at(value, "content")
    return (
        isinstance(blocks, list)
        and value.keys() <= {"content", "structuredContent", "isError", "_meta"}
        and all(isinstance(each, dict) and _BLOCK_KEYS.get(str(each.get("type"))) in each for each in blocks)
    )


def _structured(value: Json, schema: Json) -> Object:
    """Return the structured content that a tool's output schema asks for.

    A Python server wraps any value but an object in `{"result": ...}`, and its schema then has that one key.
    """
    if schema is None:
        return {}
    is_wrapped = list(at(schema, "properties") or ()) == ["result"]
    if is_wrapped and not (isinstance(value, dict) and list(value) == ["result"]):
        return {"structuredContent": {"result": value}}
    return {"structuredContent": as_object(value)}
