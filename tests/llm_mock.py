"""A loopback stand-in for a language model, in the wire formats of Anthropic, OpenAI (two) and Gemini.

A test sets `script`, a function from a Request to what the model does: an Edit, text, a Research, a Fault
or a Raw.
"""

import itertools
import json
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

INPUT_TOKENS, CACHED_TOKENS, OUTPUT_TOKENS = 800, 200, 100
WAIT = 600


@dataclass
class Request:
    format: str
    body: dict
    headers: dict
    results: int  # of tools, in this turn
    path: str = ""

    @property
    def is_follow_up(self):
        return self.results > 0

    @property
    def conversation(self):
        return json.dumps([self.body.get(key) for key in ("messages", "input", "contents")])


@dataclass
class Edit:
    path: str
    old: str
    new: str
    description: str = "the mock's idea"

    @property
    def summary(self):
        return json.dumps({"description": self.description, "hypothesis": "it should help", "category": "mock"})


@dataclass
class Call:
    name: str
    arguments: object


@dataclass
class Research:
    """Calls of the runner's tools, one after the other, and then an Edit or text."""

    calls: list[Call]
    end: object


@dataclass
class Fault:
    kind: str  # limit, credit, cut, or an HTTP status


@dataclass
class Raw:
    """A chat endpoint's own body."""

    body: dict
    status: int = 200


class Mock(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.script = lambda request: "I have no idea."
        self.reviews = []  # the requests for the review of a keep, which are answered apart
        self.review = lambda request: "APPROVE"
        self.pages = {}  # other paths, with their JSON

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def play(self, *steps):
        """One step for each turn; the last one repeats."""
        remaining, current = list(steps), []

        def script(request):
            if not request.is_follow_up:
                current[:] = [remaining.pop(0) if len(remaining) > 1 else remaining[0]]
            return current[0]

        self.script = script


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        page = self.server.pages.get(self.path)
        self.answer(404 if page is None else 200, json.dumps(page or {}))

    def do_POST(self):
        raw = self.rfile.read(int(self.headers.get("content-length", 0)))
        format = next((name for name, (mark, _, _) in FORMATS.items() if mark in self.path), None)
        if not format:
            return self.do_GET()
        body, (_, result_mark, events) = json.loads(raw), FORMATS[format]
        request = Request(format, body, {k.lower(): v for k, v in self.headers.items()}, 0, self.path)
        results = request.results = request.conversation.rpartition("# Your assignment")[2].count(result_mark)
        is_a_review = "does the edit game the measurement" in request.conversation
        (self.server.reviews if is_a_review else self.server.requests).append(request)
        step = (self.server.review if is_a_review else self.server.script)(request)
        if isinstance(step, Raw):
            return self.answer(step.status, json.dumps(step.body))
        if isinstance(step, Fault) and step.kind != "cut":
            status, error, headers = refusal(format, step.kind)
            return self.answer(status, json.dumps(error), headers)
        if isinstance(step, Research):
            calls = [served(request, call) for call in step.calls]
            step = calls[results] if results < len(calls) else step.end
            results -= len(calls)
        if format == "chat" and not body.get("stream"):
            text, kind = json.dumps(whole_chat(step)), "application/json"
        else:
            if isinstance(step, Edit):
                calls = [edit_call(format, step)]
                if format == "anthropic":  # Claude Code edits only what it has read
                    calls.insert(0, Call("Read", {"file_path": step.path}))
                step = [*calls, step.summary][min(results, len(calls))]
            text, kind = "".join(events("cut short" if isinstance(step, Fault) else step)), "text/event-stream"
        return self.answer(200, text, {"content-type": kind}, cut=isinstance(step, Fault))

    def answer(self, status, text, headers=None, cut=False):
        data = text.encode()
        with suppress(OSError):
            self.send_response(status)
            for name, value in {
                "content-type": "application/json",
                "content-length": len(data),
                **(headers or {}),
            }.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(data[: len(data) // 3] if cut else data)


def refusal(format, kind):
    reset = int(time.time()) + WAIT
    status = {"limit": 429, "credit": 400 if format == "anthropic" else 429}.get(kind) or int(kind)
    error = {"type": "api_error", "message": f"the mock answers {status}"}
    headers = {}
    if kind == "credit":
        error = {
            "type": "insufficient_quota",
            "code": "insufficient_quota",
            "message": "Your credit balance is too low",
        }
    elif kind == "limit":
        headers = {"retry-after": WAIT}
        error = {"type": "usage_limit_reached", "message": "The usage limit has been reached", "resets_at": reset}
        if format == "anthropic":
            unified = {"status": "rejected", "reset": reset, "representative-claim": "five_hour"}
            headers |= {f"anthropic-ratelimit-unified-{name}": value for name, value in unified.items()}
            error["type"] = "rate_limit_error"
    if format == "gemini":
        error = {"code": status, "message": f"the mock answers {status}", "status": "UNKNOWN"}
        if status == 429:
            error["details"] = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": f"{WAIT}s"}]
    return status, {"type": "error", "error": error}, headers


def served(request, call):
    """Under the name that this program gives to a tool of the runner's."""
    prefix = {"anthropic": "mcp__autoresearch__", "gemini": "mcp_autoresearch_"}.get(request.format, "")
    if request.format == "chat" and request.body.get("stream"):
        prefix = "autoresearch_"
    return Call(prefix + call.name, call.arguments)


def call_id():
    return f"call_{time.time_ns()}"


def edit_call(format, edit):
    if format == "anthropic":
        return Call("Edit", {"file_path": edit.path, "old_string": edit.old, "new_string": edit.new})
    if format == "chat":
        return Call("edit", {"filePath": edit.path, "oldString": edit.old, "newString": edit.new})
    if format == "gemini":
        return Call(
            "replace", {"file_path": edit.path, "instruction": "edit", "old_string": edit.old, "new_string": edit.new}
        )
    return Call(
        "apply_patch", f"*** Begin Patch\n*** Update File: {edit.path}\n@@\n-{edit.old}\n+{edit.new}\n*** End Patch\n"
    )


def named(kind, **fields):
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"


def data(**fields):
    return f"data: {json.dumps(fields)}\n\n"


def anthropic_events(step):
    usage = {"input_tokens": INPUT_TOKENS, "cache_read_input_tokens": CACHED_TOKENS, "output_tokens": 0}
    identity = str(time.time_ns())
    yield named(
        "message_start",
        message={
            "id": f"msg_{identity}",
            "role": "assistant",
            "content": [],
            "model": "claude-sonnet-4-5",
            "usage": usage,
        },
    )
    if isinstance(step, Call):
        yield named(
            "content_block_start",
            index=0,
            content_block={"type": "tool_use", "id": f"toolu_{identity}", "name": step.name, "input": {}},
        )
        yield named(
            "content_block_delta",
            index=0,
            delta={"type": "input_json_delta", "partial_json": json.dumps(step.arguments)},
        )
    else:
        yield named("content_block_start", index=0, content_block={"type": "text", "text": ""})
        yield named("content_block_delta", index=0, delta={"type": "text_delta", "text": step})
    yield named("content_block_stop", index=0)
    reason = "tool_use" if isinstance(step, Call) else "end_turn"
    yield named("message_delta", delta={"stop_reason": reason}, usage={"output_tokens": OUTPUT_TOKENS})
    yield named("message_stop")


def responses_events(step):
    if isinstance(step, Call) and isinstance(step.arguments, dict):
        item = {"type": "function_call", "call_id": call_id(), "namespace": "mcp__autoresearch", "name": step.name}
        item["arguments"] = json.dumps(step.arguments)
    elif isinstance(step, Call):
        item = {"type": "custom_tool_call", "call_id": call_id(), "name": step.name, "input": step.arguments}
    else:
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": step}]}
    usage = {
        "input_tokens": INPUT_TOKENS + CACHED_TOKENS,
        "input_tokens_details": {"cached_tokens": CACHED_TOKENS},
        "output_tokens": OUTPUT_TOKENS,
        "total_tokens": INPUT_TOKENS + CACHED_TOKENS + OUTPUT_TOKENS,
    }
    yield named("response.created", response={"id": "r"})
    yield named("response.output_item.done", item=item)
    yield named("response.completed", response={"id": "r", "usage": usage})


CHAT_USAGE = {
    "prompt_tokens": INPUT_TOKENS + CACHED_TOKENS,
    "prompt_tokens_details": {"cached_tokens": CACHED_TOKENS},
    "completion_tokens": OUTPUT_TOKENS,
}


def chat_events(step):
    delta, reason = {"content": step}, "stop"
    if isinstance(step, Call):
        function = {"name": step.name, "arguments": json.dumps(step.arguments)}
        delta, reason = (
            {"tool_calls": [{"index": 0, "id": call_id(), "type": "function", "function": function}]},
            "tool_calls",
        )
    yield data(choices=[{"index": 0, "delta": {"role": "assistant", **delta}}])
    yield data(choices=[{"index": 0, "delta": {}, "finish_reason": reason}], usage=CHAT_USAGE)
    yield "data: [DONE]\n\n"


def whole_chat(step):
    if isinstance(step, Call):
        call = {
            "id": call_id(),
            "type": "function",
            "function": {"name": step.name, "arguments": json.dumps(step.arguments)},
        }
        message = {"role": "assistant", "content": None, "tool_calls": [call]}
        return {"choices": [{"message": message, "finish_reason": "tool_calls"}], "usage": CHAT_USAGE}
    if isinstance(step, Edit):
        step = f"{step.path}\n<<<<<<< SEARCH\n{step.old}\n=======\n{step.new}\n>>>>>>> REPLACE\n{step.summary}"
    return {
        "choices": [{"message": {"role": "assistant", "content": str(step)}, "finish_reason": "stop"}],
        "usage": CHAT_USAGE,
    }


def gemini_events(step):
    part = {"functionCall": {"name": step.name, "args": step.arguments}} if isinstance(step, Call) else {"text": step}
    usage = {
        "promptTokenCount": INPUT_TOKENS + CACHED_TOKENS,
        "cachedContentTokenCount": CACHED_TOKENS,
        "candidatesTokenCount": OUTPUT_TOKENS,
        "totalTokenCount": INPUT_TOKENS + CACHED_TOKENS + OUTPUT_TOKENS,
    }
    yield data(
        candidates=[{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}], usageMetadata=usage
    )


FORMATS = {  # the mark of its path, the mark of a tool's result, and its stream
    "anthropic": ("/v1/messages", '"tool_result"', anthropic_events),
    "responses": ("/v1/responses", '_call_output"', responses_events),
    "chat": ("/chat/completions", '"tool_call_id"', chat_events),
    "gemini": (":streamGenerateContent", '"functionResponse"', gemini_events),
}


KEY = "sk-dummy-0123456789abcdef"


def use_api(toy, mock, review=False, **options):
    """Without the review, turns are numbered as the edits are. None leaves it at its default."""
    toy.env |= {"OPENAI_BASE_URL": f"{mock.url}/v1", "OPENAI_API_KEY": KEY}
    toy.configure(agent={"name": "api", "model": "m", **options}, review=review)


def endless_ideas():
    counter = itertools.count(1)
    return lambda request: Edit("params.py", "NOISE = 0", f"NOISE = 0\nIDEA = {next(counter)}")


def use_every_tool(toy, mock, *flags):
    """Two turns of one conversation, on the toy task. Each answer has to reach the model."""
    calls = [
        Call("shell", {"command": "echo $((6 * 7))-from-the-shell"}),
        Call("trial", {}),
        Call("archive", {"experiment": "0"}),
        Call("notebook", {"text": "A matters most."}),
    ]
    second = Research([Call("archive", {"experiment": "1"})], Edit("params.py", "B = 5.0", "B = 4.0"))
    mock.play(Research(calls, Edit("params.py", "A = 5.0", "A = 4.0")), second)
    toy.configure(tools=["shell", "trial", "archive", "notebook"])
    toy.cli("run", *flags, "--max-experiments", 2)

    assert toy.column("score") == ["10.000000", "9.000000", "8.000000"]
    first, last = mock.requests[0], mock.requests[-1]
    for answer in (
        "42-from-the-shell",
        "loss: 10.0",
        "The trial took",
        "-0/verdict.txt",
        "Noted. It has 16 of",
        "+A = 4.0",
    ):
        assert answer in last.conversation
    assert last.conversation.count("Make the loss small.") == 1
    assert "This is your next turn" in last.conversation
    for front in ("system", "systemInstruction", "tools"):  # or no provider's cache could hit
        assert first.body.get(front) == last.body.get(front)
    session = toy.report()["session"]
    assert session["tool_calls"] == {"shell": 1, "trial": 1, "archive": 2, "notebook": 1}
    assert session["tokens"] == len(mock.requests + mock.reviews) * (INPUT_TOKENS + CACHED_TOKENS + OUTPUT_TOKENS)
    assert session["notebook"] == "A matters most.\n"
