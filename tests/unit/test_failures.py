"""A failed --agent-command is waited out only if it clearly names an outage or a limit."""

import pytest

from autoresearch.agents.backends.failures import classify

BUGS = [
    "",
    "NameError: name 'stream' is not defined",
    "name 'stream' is not defined",
    "ValueError: 512 is not divisible by 3",
    "ValueError: rate limit exceeded is no valid reason",
    "ValueError: unexpected HTTP 503 in the fixture",
    "KeyError: 'quota'",
    "KeyError: 429",
    "KeyError: 'rate_limit_error'",
    "AttributeError: 'Client' object has no attribute 'socket'",
    "AttributeError: module 'openai' has no attribute 'RateLimitError'",
    "ModuleNotFoundError: No module named 'network'",
    "TypeError: connect() got an unexpected keyword argument 'timeout'",
    "json.decoder.JSONDecodeError: Expecting value: line 503 column 1",
    "AssertionError: could not connect to the layers",
    "AssertionError: expected\nconnection refused",
    "assertion failed: failed to connect to the graph",
    "ConnectionResetError: reset\n\nDuring handling of the above exception:\n\nNameError: name 'retry' is not defined",
    "ReferenceError: stream is not defined\n    at main (agent.js:503:1)\n\nNode.js v22.1.0",
    "warning: connection refused, trying again\nagent.sh: line 503: MODEL: unbound variable",
    "agent.sh: line 429: syntax error near unexpected token `fi'",
    "RuntimeError: rate limit must be positive",
    "RuntimeError: no handler for ConnectionError",
    "RuntimeError: 500 steps were not enough",
    "RuntimeError: internal state is unavailable",
    "Error: 503 rows are missing",
    "error 500.5 is over the tolerance",
    "the helper ended with status 512",
    "error: unrecognized arguments: --rate-limit 5",
    "error: call of overloaded 'f(int)' is ambiguous",
    "RESOURCE_EXHAUSTED: Out of memory while allocating 512 bytes",
    "OSError: [Errno 122] Disk quota exceeded",
    "subprocess.TimeoutExpired: Command 'make' timed out after 500 seconds",
    "Terminated",
]
REFUSALS = [
    "urllib.error.HTTPError: HTTP Error 401: Unauthorized",
    "openai.BadRequestError: Error code: 400 - {'message': 'connection error is no valid tool'}",
    "openai.RateLimitError: Error code: 429 - {'code': 'insufficient_quota'}",
    "Error code: 429 - Request too large for this model",
]
OUTAGES = [
    "API Error: 529 overloaded",
    "Error 503: overloaded",
    "Overloaded",
    "HTTP/1.1 502",
    "unexpected status 503 Service Unavailable",
    "request failed, status_code=500",
    "urllib.error.HTTPError: HTTP Error 504: Gateway Time-out",
    "requests.exceptions.HTTPError: 500 Server Error: for url: http://localhost/v1",
    "curl: (22) The requested URL returned error: 503",
    "google.genai.errors.ServerError: 503 UNAVAILABLE. {}",
    "ConnectionRefusedError: [Errno 111] Connect call failed",
    "urllib.error.URLError: <urlopen error [Errno -3] Temporary failure in name resolution>",
    "openai.APIConnectionError: Connection error.",
    "httpx.ReadTimeout",
    "ValueError: empty reply\n\nThe above exception was the cause of:\n\nhttpx.ConnectError: All attempts failed",
    "curl: (7) Failed to connect to localhost port 8000",
    "Error: read ECONNRESET",
    "TypeError: fetch failed",
    "stream disconnected before completion",
]
LIMITS = [
    "HTTP 429",
    "openai.RateLimitError: Error code: 429 - {'message': 'Please try again in 20s'}",
    "anthropic.RateLimitError",
    "429 RESOURCE_EXHAUSTED",
    "Too Many Requests",
    "RuntimeError: rate limit exceeded",
    "Error: rate limit, try again in 5s",
    "Claude usage limit reached",
    "You've hit your limit · resets 1am (UTC)",
    "You have reached your weekly usage limit",
    "Quota exceeded for requests per day",
]


def kind_of_command_failure(output):
    return classify(output.strip().rpartition("\n")[2], details=output, strictly=True).kind


@pytest.mark.parametrize("output", BUGS + REFUSALS)
def test_what_no_wait_would_fix_is_broken(output):
    assert kind_of_command_failure(output) == "broken"


@pytest.mark.parametrize("output", OUTAGES)
def test_an_outage(output):
    assert kind_of_command_failure(output) == "transient"


@pytest.mark.parametrize("output", LIMITS)
def test_a_limit(output):
    assert kind_of_command_failure(output) == "limit"


@pytest.mark.parametrize("message", ["Your workspace is out of credits", "You hit your spend cap"])
def test_a_business_plan_that_has_run_out_is_a_limit(message):
    assert classify(message).kind == "limit"
