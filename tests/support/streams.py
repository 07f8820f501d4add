"""Each provider's stream for a list of calls, as plain chunks and as its bytes on the wire."""

import json
import struct
import zlib

from support.model_server import Raw, events
from support.replies import response_of

STREAMING = ("openai", "openai-responses", "anthropic", "gemini", "bedrock")


def pieces(text, size):
    return [text[start : start + size] for start in range(0, len(text), size)]


def delta(finish=None, **said):
    """One chunk of OpenAI's chat format."""
    fixed = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "m"}
    return {**fixed, "choices": [{"index": 0, "delta": said, "finish_reason": finish}]}


def entry(index=0, call_id=None, name=None, arguments=None, finish=None):
    """A chunk with one piece of a call."""
    function = {"name": name, "arguments": arguments}
    call = {"index": index, "id": call_id, "type": "function" if name else None}
    call["function"] = {key: value for key, value in function.items() if value is not None}
    return delta(finish, tool_calls=[{k: v for k, v in call.items() if v is not None}])


def stream_of(target, *calls, text="Here goes.", size=4, stop=None):
    """Each call is (name, argument text). Text arrives in pieces of `size` characters."""
    listed = [(index, f"call_{index}", *call) for index, call in enumerate(calls)]
    return list(_WRITERS[target](listed, text, size, stop))


def _openai(calls, text, size, stop):
    yield delta(role="assistant", content="")
    yield from (delta(content=piece) for piece in pieces(text, size))
    for index, call_id, name, arguments in calls:
        yield entry(index, call_id, name, "")
        yield from (entry(index, arguments=piece) for piece in pieces(arguments, size))
    yield delta(stop or ("tool_calls" if calls else "stop"))


def _responses(calls, text, size, stop):
    def event(kind, **more):
        return {"type": f"response.{kind}", "sequence_number": 0, **more}

    response = response_of("openai-responses")
    yield event("created", response={**response, "status": "in_progress"})
    message = {"type": "message", "id": "msg", "role": "assistant", "status": "in_progress"}
    part = {"type": "output_text", "text": "", "annotations": []}
    at = {"output_index": 0, "item_id": "msg", "content_index": 0}
    yield event("output_item.added", output_index=0, item={**message, "content": []})
    yield event("content_part.added", part=part, **at)
    yield from (event("output_text.delta", delta=p, logprobs=[], **at) for p in pieces(text, size))
    output = [{**message, "status": "completed", "content": [{**part, "text": text}]}]
    yield event("output_item.done", output_index=0, item=output[0])
    for index, call_id, name, arguments in calls:
        item = {"type": "function_call", "id": f"fc_{index}", "call_id": call_id, "name": name}
        at = {"output_index": index + 1, "item_id": item["id"]}
        started = {**item, "arguments": "", "status": "in_progress"}
        yield event("output_item.added", output_index=index + 1, item=started)
        for piece in pieces(arguments, size):
            yield event("function_call_arguments.delta", delta=piece, **at)
        yield event("function_call_arguments.done", arguments=arguments, name=name, **at)
        output.append({**item, "arguments": arguments, "status": "completed"})
        yield event("output_item.done", output_index=index + 1, item=output[-1])
    ending = {"status": "incomplete", "incomplete_details": {"reason": stop}} if stop else {}
    kind = "incomplete" if stop else "completed"
    yield event(kind, response={**response, "output": output, **ending})


def _anthropic(calls, text, size, stop):
    def block(index, start, kind, key, whole):
        yield {"type": "content_block_start", "index": index, "content_block": start}
        for piece in pieces(whole, size):
            more = {"type": kind, key: piece}
            yield {"type": "content_block_delta", "index": index, "delta": more}
        yield {"type": "content_block_stop", "index": index}

    message = {**response_of("anthropic"), "content": [], "stop_reason": None}
    yield {"type": "message_start", "message": message}
    yield from block(0, {"type": "text", "text": ""}, "text_delta", "text", text)
    for index, call_id, name, arguments in calls:
        start = {"type": "tool_use", "id": call_id, "name": name, "input": {}}
        yield from block(index + 1, start, "input_json_delta", "partial_json", arguments)
    ending = {"stop_reason": stop or ("tool_use" if calls else "end_turn")}
    yield {"type": "message_delta", "delta": ending, "usage": {"output_tokens": 2}}
    yield {"type": "message_stop"}


def gemini_chunk(*parts, **more):
    content = {"role": "model", "parts": list(parts)}
    return {"responseId": "response-1", "candidates": [{"content": content, **more}]}


def _gemini(calls, text, size, stop):
    """Calls come whole, as on the Developer API."""
    yield from (gemini_chunk({"text": piece}) for piece in pieces(text, size))
    for _, call_id, name, arguments in calls:
        call = {"id": call_id, "name": name, "args": json.loads(arguments or "{}")}
        yield gemini_chunk({"functionCall": call})
    yield gemini_chunk({"text": ""}, finishReason=stop or "STOP")


def _vertex(calls, text, size, stop):
    """Calls come value by value. Their arguments must be flat."""

    def going_on(**call):
        return gemini_chunk({"functionCall": {**call, "willContinue": True}})

    yield from (gemini_chunk({"text": piece}) for piece in pieces(text, size))
    for _, call_id, name, arguments in calls:
        yield going_on(id=call_id, name=name)
        for key, value in json.loads(arguments or "{}").items():
            at = {"jsonPath": f"$.{key}"}
            for piece in pieces(value, size) if isinstance(value, str) else ():
                yield going_on(partialArgs=[{**at, "stringValue": piece, "willContinue": True}])
            last = {"stringValue": ""} if isinstance(value, str) else {"numberValue": value}
            yield going_on(partialArgs=[{**at, **last}])
        yield gemini_chunk({"functionCall": {}})
    yield gemini_chunk({"text": ""}, finishReason=stop or "STOP")


def _bedrock(calls, text, size, stop):
    def event(kind, index, **more):
        return {f"contentBlock{kind}": {"contentBlockIndex": index, **more}}

    yield {"messageStart": {"role": "assistant"}}
    yield from (event("Delta", 0, delta={"text": piece}) for piece in pieces(text, size))
    yield event("Stop", 0)
    for index, call_id, name, arguments in calls:
        yield event("Start", index + 1, start={"toolUse": {"toolUseId": call_id, "name": name}})
        for piece in pieces(arguments, size) or [""]:
            yield event("Delta", index + 1, delta={"toolUse": {"input": piece}})
        yield event("Stop", index + 1)
    yield {"messageStop": {"stopReason": stop or ("tool_use" if calls else "end_turn")}}
    usage = {"inputTokens": 1, "outputTokens": 1, "totalTokens": 2}
    yield {"metadata": {"usage": usage, "metrics": {"latencyMs": 1}}}


_WRITERS = {
    "openai": _openai,
    "deepseek": _openai,
    "openai-responses": _responses,
    "anthropic": _anthropic,
    "gemini": _gemini,
    "vertex": _vertex,
    "bedrock": _bedrock,
}


def on_the_wire(target, chunks):
    """An entry for the scripted server."""
    if target == "bedrock":
        return Raw("application/vnd.amazon.eventstream", b"".join(map(_aws_frame, chunks)))
    return events(chunks)


def _aws_frame(chunk):
    [(kind, payload)] = chunk.items()
    stated = {":event-type": kind, ":content-type": "application/json", ":message-type": "event"}
    headers = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for name, value in stated.items()
    )
    body = json.dumps(payload).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(body), len(headers))
    frame = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + body
    return frame + struct.pack(">I", zlib.crc32(frame))


def arrived(target, chunks, calls):
    """How many of the calls of `stream_of` are whole in `chunks`, which are the start of it."""
    if target == "gemini":
        return json.dumps(chunks).count("functionCall")
    if target == "vertex":
        return json.dumps(chunks).count('"functionCall": {}')
    sent = "".join(_argument_piece(chunk) or "" for chunk in chunks)
    texts = [text for _, text in calls]
    return sum(len("".join(texts[: count + 1])) <= len(sent) for count in range(len(texts)))


def _argument_piece(chunk):
    match chunk:
        case (
            {"choices": [{"delta": {"tool_calls": [{"function": {"arguments": piece}}]}}]}
            | {"type": "response.function_call_arguments.delta", "delta": piece}
            | {"delta": {"partial_json": piece}}
            | {"contentBlockDelta": {"delta": {"toolUse": {"input": piece}}}}
        ):
            return piece
    return None
