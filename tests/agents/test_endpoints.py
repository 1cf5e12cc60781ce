"""The `api` agent against endpoints as they really are."""

import pytest
from llm_mock import KEY, Edit, Raw, endless_ideas, use_api

GOOD = Edit("params.py", "A = 5.0", "A = 4.0")
HALF = "params.py\n<<<<<<< SEARCH\nA = 5.0\n=======\nA = 9.0\n>>>>>>> REPLACE\nAnd so B has to"


def reply(text, reason, **usage):
    choice = {"message": {"content": text}, "finish_reason": reason}
    return Raw({"choices": [choice], "usage": {"prompt_tokens": 100, "completion_tokens": 10} | usage})


def refusal(message, status=400):
    return Raw({"error": {"message": message}}, status)


def test_no_part_of_a_reply_is_run_as_the_whole(toy, mock):
    use_api(toy, mock)
    replies = []
    for number, reason in enumerate(["length", "MAX_TOKENS", "content_filter", "error", "abort"], 1):
        replies += [reply(HALF, reason), Edit("params.py", "B = 5.0", f"B = 5.{number}")]
    mock.play(*replies)
    toy.cli("run", "--max-experiments", 5)
    assert toy.column("score") == [f"10.{number}00000" for number in range(6)]
    assert all(request.body["stream"] is False for request in mock.requests)


def test_a_model_that_is_cut_off_while_it_thinks_is_told_and_gets_more_room(toy, mock):
    use_api(toy, mock, prices={"input": 1, "output": 1})
    mock.script = lambda request: GOOD if request.body["max_tokens"] > 20_000 else reply(None, "length")
    toy.cli("run", "--max-experiments", 1, "--max-cost", 5)
    assert len(mock.requests) == 2
    assert "cut short at its limit of tokens" in mock.requests[1].body["messages"][-1]["content"]


def test_a_limit_that_is_always_too_low_stops_after_one_turn(toy, mock):
    use_api(toy, mock, max_tokens=300)
    mock.play(reply("<think>Let me see", "length", completion_tokens=300))
    assert "Raise `max_tokens`" in toy.cli("run", status=1).stderr
    assert [request.body["max_tokens"] for request in mock.requests] == [300] * 3


@pytest.mark.parametrize(
    "usage",
    [
        {"total_tokens": 10_100},
        {"completion_tokens_details": {"reasoning_tokens": 9990}},
        {"completion_tokens": 10_000, "total_tokens": 10_100, "completion_tokens_details": {"reasoning_tokens": 9990}},
    ],
)
def test_reasoning_is_counted_once(toy, mock, usage):
    use_api(toy, mock, prices={"input": 0, "output": 10})
    mock.play(reply(HALF, "stop", **usage))
    toy.cli("run", "--max-experiments", 1)
    assert toy.report()["session"]["cost"] == pytest.approx(0.1)


@pytest.mark.parametrize(
    ("takes", "message"),
    [
        (lambda body: "max_tokens" not in body, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens'."),
        (lambda body: "max_tokens" not in body, "max_tokens: extra inputs are not permitted, input: 16384"),
        (lambda body: body.get("max_tokens", 10**6) <= 4000, "The valid range of max_tokens is [1, 4000]"),
        (lambda body: body.get("max_tokens", 10**6) <= 9000, "You asked for 16384 tokens, more than the context has"),
    ],
)
def test_a_hosts_dialect_is_learnt_once_from_its_refusal(toy, mock, takes, message):
    use_api(toy, mock, prices={"input": 1, "output": 1})
    edits = iter([GOOD, Edit("params.py", "B = 5.0", "B = 4.0")])
    mock.script = lambda request: next(edits) if takes(request.body) else refusal(message)
    toy.cli("run", "--max-experiments", 2, "--max-cost", 5)
    assert not toy.failures()
    assert [takes(request.body) for request in mock.requests[-2:]] == [True, True]
    assert {"max_tokens", "max_completion_tokens"} & set(mock.requests[-1].body)


def test_a_request_that_is_too_large_is_not_waited_out(toy, mock):
    use_api(toy, mock)
    mock.play(refusal("Request too large for m on tokens per min (TPM): Limit 30000, Requested 41000.", 429))
    assert "Narrow `edit`" in toy.cli("run", status=1, timeout=60).stderr


def test_an_address_keeps_its_query_and_the_effort_is_sent(toy, mock):
    use_api(toy, mock, base_url=f"{mock.url}/deployments/d?api-version=1&a=b%20c", reasoning_effort="High")
    mock.play(GOOD)
    toy.cli("run", "--max-experiments", 1)
    (request,) = mock.requests
    assert request.path.replace("+", "%20") == "/deployments/d/chat/completions?api-version=1&a=b%20c"
    assert (request.headers["api-key"], request.body["reasoning_effort"]) == (KEY, "high")


@pytest.mark.parametrize(("affordable", "status"), [(3000, 0), (40, 1)])
def test_a_host_that_can_afford_fewer_tokens(toy, mock, affordable, status):
    use_api(toy, mock)
    poor = refusal(f"You requested up to 64000 tokens, but can only afford {affordable}.", 402)
    mock.script = lambda request: GOOD if request.body.get("max_tokens", 64_000) <= affordable else poor
    assert ("Add credit" in toy.cli("run", "--max-experiments", 1, status=status).stderr) == bool(status)


def test_a_prompt_that_outgrows_the_context_is_shortened(toy, mock):
    use_api(toy, mock)
    ideas = endless_ideas()

    def script(request):
        if len(request.conversation) > len(mock.requests[0].conversation) + 1500:
            return refusal("This model's maximum context length is 4096 tokens.")
        return ideas(request)

    mock.script = script
    toy.cli("run", "--max-experiments", 12)
    assert len(toy.rows()) == 13
    assert any("prompts will be shorter" in failure["message"] for failure in toy.failures())
