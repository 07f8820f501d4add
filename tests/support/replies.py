"""Responses in each provider's shape, and the results inside our answers."""

import json

from support.model_server import completion

TARGETS = ("openai", "openai-responses", "deepseek", "anthropic", "gemini", "bedrock", "mcp")


def response_of(target, *calls, stop=None, response_id="response-1"):
    """Each call is (name, arguments). Their ids are call_0, call_1 and so on."""
    listed = [(f"call_{index}", name, arguments) for index, (name, arguments) in enumerate(calls)]
    if target in ("openai", "deepseek"):
        return completion(*calls, finish=stop, response_id=response_id)
    if target == "openai-responses":
        output = [
            {
                "type": "function_call",
                "id": f"fc_{i}",
                "call_id": i,
                "name": n,
                "arguments": json.dumps(a),
            }
            for i, n, a in listed
        ]
        fixed = {"object": "response", "created_at": 1, "model": "scripted", "tools": []}
        fixed |= {"parallel_tool_calls": True, "tool_choice": "auto"}
        return {"id": response_id, "status": stop or "completed", "output": output, **fixed}
    if target == "anthropic":
        content = [{"type": "tool_use", "id": i, "name": n, "input": a} for i, n, a in listed]
        return {
            "id": response_id,
            "type": "message",
            "role": "assistant",
            "model": "scripted",
            "content": [{"type": "text", "text": "Here goes."}, *content],
            "stop_reason": stop or ("tool_use" if calls else "end_turn"),
            "usage": {"input_tokens": 1, "output_tokens": 1},
        }
    if target == "gemini":
        parts = [{"functionCall": {"id": i, "name": n, "args": a}} for i, n, a in listed]
        content = {"role": "model", "parts": parts or [{"text": "Here goes."}]}
        return {
            "responseId": response_id,
            "candidates": [{"content": content, "finishReason": stop or "STOP"}],
        }
    if target == "bedrock":
        content = [{"toolUse": {"toolUseId": i, "name": n, "input": a}} for i, n, a in listed]
        return {
            "ResponseMetadata": {"RequestId": response_id},
            "output": {
                "message": {"role": "assistant", "content": [{"text": "Here goes."}, *content]}
            },
            "stopReason": stop or ("tool_use" if calls else "end_turn"),
        }
    ((_, name, arguments),) = listed
    params = {"name": name, "arguments": arguments}
    return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}


def answers_in(target, messages):
    """(call id, result, error flag or None) for each answer."""
    if target in ("openai", "deepseek"):
        return [(m["tool_call_id"], json.loads(m["content"]), None) for m in messages]
    if target == "openai-responses":
        return [(m["call_id"], json.loads(m["output"]), None) for m in messages]
    (message,) = messages
    if target == "anthropic":
        return [
            (b["tool_use_id"], json.loads(b["content"]), b["is_error"]) for b in message["content"]
        ]
    if target == "gemini":
        found = [part["functionResponse"] for part in message["parts"]]
        return [(f["id"], *f["response"].values(), "error" in f["response"]) for f in found]
    found = [block["toolResult"] for block in message["content"]]
    return [(f["toolUseId"], f["content"][0]["json"], f.get("status") == "error") for f in found]
