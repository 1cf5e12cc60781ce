"""Decides what runs next, and only decides: no I/O, no clock, no waiting.

`schedule` asks the rules in their order, and returns the actions of the first that has any. The runner performs them
and asks again. So a rule can count on those above it having nothing left to do. None reads more than the work in flight
and the latest few experiments.
"""

import math
import statistics
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime

from autoresearch.agents.pool import ERRORS, AgentState
from autoresearch.history.experiment import Experiment
from autoresearch.history.fold import History
from autoresearch.history.turns import Turn
from autoresearch.history.values import LOST_PARENT, Now, Proposal, RunRequest, Verdict
from autoresearch.judge import near_misses
from autoresearch.judge.closing import Check, closing_runs, was_checked
from autoresearch.judge.estimator import WINDOW, estimator_for
from autoresearch.judge.judge import Judge
from autoresearch.judge.rules import CHEAP_RUN, CHEAP_SHARE
from autoresearch.lab.devices import Device
from autoresearch.search import groundwork
from autoresearch.session.budget import Budget
from autoresearch.session.state import (
    AcceptFit,
    Action,
    AssignDevice,
    CallLastRoles,
    Cancel,
    Candidate,
    CheckProposal,
    Combine,
    CompileAhead,
    DropProposal,
    EndSearch,
    Finish,
    GiveUp,
    Lend,
    NoteDrift,
    OpenExperiment,
    PlanClosingCheck,
    ProposeForSweep,
    ProposeForUser,
    ProposePatch,
    Publish,
    RecordVerdict,
    ReviewKeep,
    Revise,
    Stack,
    StartRun,
    StartScreen,
    StartTurn,
    State,
    WakeAt,
    Work,
)

STOPPED = "you stopped it"
FURTHEST_AHEAD = 4  # proposals for each device
LONG_TURN = 60.0  # seconds
RUNS_IN_A_LONG_TURN = 10
NEGLIGIBLE_WAIT = 0.5  # seconds; not worth a staler idea
MOST_REFUSALS = 20  # in a row; the device would stand idle all night while the agent is paid
SLOW_CHECK = 1.5  # times what `check` took on the baseline
REBASE_SECONDS = 1.0  # for what comes before `check`
OVERTIME = 1.25  # times what is left of a time limit, for the closing check
SHORTEST_WAIT = 0.01

Rule = Callable[[State, Now], list[Action]]


def schedule(state: State, now: Now) -> list[Action]:
    for rule in search_rules() if state.end_reason is None else closing_rules():
        if actions := rule(state, now):
            return actions
    return [WakeAt(_next_change(state, now))]


def search_rules() -> list[Rule]:
    return [
        # These cannot wait for anything.
        end_review,
        stop_at_once,
        fail_early,
        # Devices come first, so that one that is still free below is really idle.
        advance_experiments,
        lend_device,
        assign_devices,
        make_owed_runs,
        review_verdicts,
        clear_out_proposals,
        open_next_experiment,
        # Only once nothing that was paid for is left to run, and before any more is paid for.
        end_search,
        serve_the_user,
        combine_winners,
        try_patches,
        stack_near_misses,
        advance_sweeps,
        start_turn,
        cancel_checks,
        check_proposals,
        compile_ahead,
        # After the turns, since it goes by how long they will take.
        make_spare_run,
        publish,
    ]


def closing_rules() -> list[Rule]:
    return [
        cancel_the_rest,
        publish,
        call_last_roles,
        plan_closing_check,
        extend_closing_check,
        make_closing_run,
        finish,
    ]


# The devices


def advance_experiments(state: State, now: Now) -> list[Action]:
    """Take the next step of an experiment that has a device: `screen`, a run of it or of the best, or its verdict."""
    history = state.history
    for experiment, device in state.assigned.items():
        if device in state.jobs or (state.under_review and state.under_review.experiment is experiment):
            continue
        parent = history.experiments[experiment.parent or 0]
        if experiment.is_speculative and parent.verdict and not parent.is_kept:
            return [_restart(experiment)]
        if experiment.is_speculative and not parent.verdict and (experiment.runs or state.screened.get(experiment)):
            continue  # it has nothing to be compared with yet
        if history.task.screen and experiment.proposal and not experiment.runs and experiment not in state.screened:
            return [StartScreen(device, experiment)]
        if refusal := state.screened.get(experiment):
            return [RecordVerdict(experiment, refusal)]
        judge = replace(state.judge, node=device.node, repeats_are_free=_are_repeats_free(state, now))
        request = judge.next_run(experiment, history)
        if not request and (actions := _conclude(state, experiment, judge)):
            return actions
        # Otherwise it waits for the device that has that run, or lets a tool go first.
        if request and request not in history.running and not _owes_a_loan(state, now):
            return [StartRun(device, request)]
    return []


def _conclude(state: State, experiment: Experiment, judge: Judge) -> list[Action]:
    verdict = judge.verdict(experiment, state.history)
    proposal = experiment.proposal
    if verdict.status != "keep" or not proposal:
        return [RecordVerdict(experiment, verdict)]
    if state.under_review:
        return []
    if state.reviews_keeps and not (experiment.review or proposal.is_the_users or proposal.takes_back):
        return [ReviewKeep(experiment, judge)]
    return [RecordVerdict(experiment, verdict)]


def end_review(state: State, now: Now) -> list[Action]:
    """Record the verdict once a keep's review has ended. `stop --now` does not wait, and the keep stands unreviewed."""
    review = state.under_review
    stop = state.history.stop_asked
    if not review or (review in state.in_flight and not (stop and stop.now)):
        return []
    return [RecordVerdict(review.experiment, review.judge.verdict(review.experiment, state.history))]


def _restart(experiment: Experiment) -> RecordVerdict:
    reason = f"it was begun on #{experiment.parent}, which was then not kept, so it is tried again without that"
    return RecordVerdict(experiment, Verdict(status="discard", reason=reason, gate=LOST_PARENT, is_final=False))


def lend_device(state: State, now: Now) -> list[Action]:
    """Lend a device to an agent's tool between two jobs. The tool goes first, since a whole turn waits for it."""
    if not _owes_a_loan(state, now):
        return []
    for device in [*state.free, *state.assigned.values()]:
        if device not in state.jobs:
            return [Lend(device, state.loans[0])]
    return []


def _owes_a_loan(state: State, now: Now) -> bool:
    """Return whether a tool should get a device now.

    The baseline's first run goes before any tool, since it sets the limits of a trial.
    """
    return bool(state.loans) and state.history.has_baseline and not _ending(state, now)


def assign_devices(state: State, now: Now) -> list[Action]:
    """Give a free device to an experiment that was just opened, or was interrupted by a kill or a lost device.

    An experiment that a gate refused needs no device, and gets its verdict at once.
    """
    if len(state.assigned) == len(state.history.unjudged):
        return []
    for experiment in state.history.unjudged.values():
        if experiment.refusal:
            return [RecordVerdict(experiment, experiment.refusal)]
        parent = state.history.experiments[experiment.parent or 0]
        waits_for_its_parent = experiment.is_speculative and not parent.verdict and parent is not state.likely_best
        is_under_review = state.under_review and experiment is state.likely_best
        if state.free and experiment not in state.assigned and not waits_for_its_parent and not is_under_review:
            devices = idle_devices(state) or list(state.free)
            return [AssignDevice(devices[0], experiment)]
    return []


def make_owed_runs(state: State, now: Now) -> list[Action]:
    """Start a run that every verdict depends on: the baseline's, or the best's once the fingerprint has changed."""
    history = state.history
    owed = _owed_runs(state)
    if not owed or (_ending(state, now) and not history.unjudged):
        return []
    if history.task.is_a_suite and history.running and not history.has_baseline:  # the first run sets the scale
        return []
    for device in state.free:
        if device.node in owed and owed[device.node] not in history.running:
            return [StartRun(device, owed[device.node])]
    return []


def review_verdicts(state: State, now: Now) -> list[Action]:
    """Look at each new fit of the noise model once, for a drift of the machine or a verdict that was wrong."""
    history = state.history
    if not state.judge.rule.models_the_machine or not state.free or not history.baseline.verdict:
        return []
    estimator = estimator_for(history)
    if estimator is state.accepted_fit or state.is_proposing:
        return []
    has_room = Budget(history, now).has_room_for(1) and not history.stop_asked
    for node in dict.fromkeys(reading.node for reading in history.repeats[-WINDOW:]):
        judge = replace(state.judge, node=node, repeats_are_free=_are_repeats_free(state, now))
        if drift := judge.drift(history):
            return [NoteDrift(node, drift)]
        if has_room and (mistake := judge.mistake(history)):
            return [Revise(*mistake)]
    return [AcceptFit(estimator)]


def make_spare_run(state: State, now: Now) -> list[Action]:
    """Use a device to settle close calls, if it would otherwise wait for longer than a run takes."""
    history = state.history
    budget = Budget(history, now)
    if not state.free or _seconds_until_a_proposal(state, now) <= max(budget.run_seconds, 1.0):
        return []
    if budget.limits.runs is not None or not budget.has_room_for(1) or _ending(state, now):
        return []
    if state.turns and any(history.lent_seconds.values()):  # the agent's tools would have to wait for it
        return []
    for node, device in {device.node: device for device in idle_devices(state)}.items():
        request = _judge(state, node).spare_run(history)
        if request and request not in history.running:
            return [StartRun(device, request)]
    return []


def idle_devices(state: State) -> list[Device]:
    """Return the free devices that wait only for a proposal, and owe no run of the baseline or the best."""
    owed = _owed_runs(state)
    return [device for device in state.free if device.node not in owed]


def _owed_runs(state: State) -> dict[str, RunRequest]:
    """Return the run of the baseline or the best that each node owes, for the nodes that have a free device."""
    if state.history.is_measured:
        return {}
    nodes = {device.node for device in state.free}
    requests = {node: _judge(state, node).owed_run(state.history) for node in nodes}
    return {node: request for node, request in requests.items() if request}


def _are_repeats_free(state: State, now: Now) -> bool:
    """Return whether repeating a run takes no time from new ideas.

    That is so if runs are short, or if the device would otherwise wait for the agent.
    """
    budget = Budget(state.history, now)
    if budget.limits.runs is not None or budget.search_seconds_left <= 0 or state.history.stop_asked:
        return False
    if budget.run_seconds <= max(CHEAP_RUN, CHEAP_SHARE * _seconds_to_propose(state)):
        return True
    return state.overlap and budget.has_room_for(1) and _seconds_until_a_proposal(state, now) > budget.run_seconds


def _judge(state: State, node: str) -> Judge:
    return replace(state.judge, node=node)


# The proposals


def clear_out_proposals(state: State, now: Now) -> list[Action]:
    """Drop a proposal that repeats an experiment, or open one that a gate refused.

    A refusal is judged at once, so that the next prompt shows it, but never before the baseline's verdict.
    """
    history = state.history
    for proposal, candidate in _checked(state):
        if _is_a_repeat(history, proposal, candidate) and not state.under_review:
            return [DropProposal(proposal)]
        has_room = proposal.wish or Budget(history, now).experiments_left > 0
        if candidate.refusal and history.baseline.verdict and has_room and not state.under_review:
            return [OpenExperiment(proposal, _parent(state, proposal), candidate)]
    return []


def open_next_experiment(state: State, now: Now) -> list[Action]:
    """Open the first proposal that has passed the gates. The budget's last experiment is saved for a user's request."""
    history = state.history
    if not history.baseline.verdict or not idle_devices(state) or _ending(state, now):
        return []
    has_room = Budget(history, now).has_room_for(2 if history.owes_the_user else 1)
    for proposal, candidate in _checked(state):
        if not candidate.refusal and (proposal.wish or has_room) and not _is_a_repeat(history, proposal, candidate):
            return [OpenExperiment(proposal, _parent(state, proposal), candidate)]
    return []


def _is_a_repeat(history: History, proposal: Proposal, candidate: Candidate) -> bool:
    return history.repeated_by(candidate.shape, proposal.assignment, proposal.wish) is not None


def check_proposals(state: State, now: Now) -> list[Action]:
    """Start the gates for the proposals that wait for them.

    Beside a run, the gates have low priority. If that starves them, they start again once a device is idle.
    """
    history = state.history
    has_an_idle_device = bool(idle_devices(state))
    due = sorted(_wanted_checks(state) - state.checks.keys() - state.candidates.keys())
    if not (state.may_build_ahead if history.task.build else state.overlap):
        due = due[: max(0, len(idle_devices(state)) - len(state.checks))]
    actions: list[Action] = []
    for turn, parent in due:
        is_starved = (turn, parent) in state.starved
        if is_starved and not has_an_idle_device:
            continue
        is_in_the_way = bool(history.running or history.unjudged) or turn != next(iter(history.waiting))
        low_priority = bool(history.task.build or history.task.check) and is_in_the_way and not is_starved
        actions.append(CheckProposal(history.waiting[turn], history.experiments[parent], low_priority))
    return actions


def cancel_checks(state: State, now: Now) -> list[Action]:
    """Cancel the gates that run on an outdated parent, or that starve at low priority.

    A process's priority cannot be raised, so a starved gate has to start again.
    """
    if not state.checks:
        return []
    wanted = _wanted_checks(state)
    starving = [check for check, deadline in _check_deadlines(state).items() if deadline <= now.elapsed]
    unwanted = [check for key, check in state.checks.items() if key not in wanted or check in starving]
    return [Cancel(check) for check in unwanted if check not in state.cancelled]


def compile_ahead(state: State, now: Now) -> list[Action]:
    """Compile a candidate during a run, for the device that will be free next.

    Once the candidate's own run begins, that run does the compiling.
    """
    if not state.compiles_ahead:
        return []
    wanted = _wanted_checks(state)
    passed = [key for key, candidate in state.candidates.items() if key in wanted and not candidate.refusal]
    if outdated := [work for work in state.compiling.values() if work.key not in passed]:
        return [Cancel(work) for work in outdated if work not in state.cancelled]
    due = sorted(set(passed) - state.compiled)  # the best before the experiment that may replace it
    running = [device for device, job in state.jobs.items() if isinstance(job, StartRun)]
    devices = [device for device in running if device not in state.compiling]
    if not due or not devices or not state.may_build_ahead:
        return []
    return [CompileAhead(devices[0], due[0], state.candidates[due[0]].tree)]


def likely_next_tree(state: State) -> str | None:
    """Return the tree that the only device will run next if its present run ends in a discard, as most do."""
    history = state.history
    if history.stop_asked or not history.baseline.verdict or history.task.screen or state.loans:
        return None
    return next((candidate.tree for _, candidate in _checked(state) if not candidate.refusal), None)


def _wanted_checks(state: State) -> set[tuple[int, int]]:
    """Return the turn and the parent of each proposal that should go through the gates.

    With one device, the next proposal is also tried on top of the running experiment, to be ready for either verdict.
    """
    history = state.history
    wanted = {(proposal.turn, _parent(state, proposal).number) for proposal in history.waiting.values()}
    if history.launch.workers == 1:
        passed = [proposal for proposal, _ in _checked(state)]
        if history.task.build:  # one after the other, two builds may not fit into a run
            passed += history.waiting.values()
        for proposal in passed[:1]:
            if not proposal.assignment.is_pinned:
                wanted |= {(proposal.turn, number) for number in history.unjudged if number}
    return wanted


def _check_deadlines(state: State) -> dict[CheckProposal, float]:
    """Return the time at which to give up on each gate that runs at low priority.

    That is when it has kept a device idle for longer than the gates take from the start.
    """
    checks = [check for check in state.checks.values() if check.low_priority]
    if not checks:
        return {}
    idle_since = min((state.free[device] for device in idle_devices(state)), default=math.inf)
    patience = SLOW_CHECK * state.check_seconds + REBASE_SECONDS
    return {check: max(state.in_flight[check], idle_since) + patience for check in checks}


def _checked(state: State) -> list[tuple[Proposal, Candidate]]:
    """Return the proposals that have been through the gates, with their candidates, in the order to run them.

    The user's come first, then the runner's own while their evidence is fresh, and then the oldest.
    """
    checked = []
    for proposal in state.history.waiting.values():
        if candidate := state.candidates.get((proposal.turn, _parent(state, proposal).number)):
            checked.append((proposal, candidate))
    return sorted(checked, key=lambda pair: _rank(pair[0]))


def _rank(proposal: Proposal) -> int:
    if proposal.wish:
        return 0
    assignment = proposal.assignment
    return 1 if assignment.is_a_revision or assignment.operator in ("combine", "stack", "sweep") else 2


def _parent(state: State, proposal: Proposal) -> Experiment:
    if proposal.assignment.is_pinned:
        return state.history.experiments[proposal.assignment.parent]
    return state.likely_best


# The turns


def serve_the_user(state: State, now: Now) -> list[Action]:
    if state.is_proposing:
        return []
    readers = state.pool.readers
    being_served = [turn.request for turn in state.turns if turn.request]
    for request in state.history.wishes.values():
        if request in being_served:
            continue
        if request.tree or not readers.in_play or not Budget(state.history, now).can_pay_for_a_turn:
            return [ProposeForUser(request)]
        if readers.free(now) and (state.overlap or idle_devices(state)):
            return [StartTurn(readers.free(now)[0], request)]
    return []


def combine_winners(state: State, now: Now) -> list[Action]:
    if state.is_proposing or not state.history.uncombined or not Budget(state.history, now).has_room_for(1):
        return []
    number, rival = next(iter(state.history.uncombined.items()))
    return [Combine(number, rival)]


def try_patches(state: State, now: Now) -> list[Action]:
    """Propose the next patch, one ahead of the devices, so that its gates and compiling overlap the run before it."""
    history = state.history
    if not state.patches or state.is_proposing or history.waiting or history.stop_asked:
        return []
    may_wait = history.is_trying_patches
    if (state.is_patch_deferred and may_wait) or not Budget(history, now).has_room_for(1):
        return []
    return [ProposePatch(state.patches[0], may_wait)]


def stack_near_misses(state: State, now: Now) -> list[Action]:
    history = state.history
    if state.is_proposing or history.stop_asked or state.patches:
        return []
    if len(discards := near_misses.unstacked(history)) < 2:
        return []
    bar = replace(state.judge, repeats_are_free=_are_repeats_free(state, now)).smallest_gain(history)
    misses = near_misses.near(discards, bar)
    if misses == state.stacked_last or not near_misses.add_up(misses, bar):
        return []
    return [Stack(misses, bar)] if Budget(history, now).has_room_for(1) else []


def advance_sweeps(state: State, now: Now) -> list[Action]:
    """Propose a sweep's next point once the last has its verdict. A sweep has too few points to place any blindly."""
    history = state.history
    if state.is_proposing or history.stop_asked or not Budget(history, now).has_room_for(1):
        return []
    return [ProposeForSweep(first) for first in history.due_sweeps[:1]]


def start_turn(state: State, now: Now) -> list[Action]:
    history = state.history
    budget = Budget(history, now)
    is_in_vain = state.is_out_of_money or state.refusals >= MOST_REFUSALS or not budget.can_pay_for_a_turn
    if history.stop_asked or is_in_vain or not state.pool.free(now) or state.patches or history.is_trying_patches:
        return []
    first = state.pool.free(now)[0]
    # One at a time, so that neither a cap nor a failure is met by several turns.
    if state.turns and (budget.limits.cost is not None or first.wasted or first.setbacks):
        return []
    queued = len(history.waiting) + len(state.turns) + state.is_proposing
    if not history.has_baseline and (queued or not _may_precede_the_baseline(state, first)):
        return []
    promised = sum(history.sweeps.values()) + sum(p.sweep.experiments for p in history.waiting.values() if p.sweep)
    if queued >= _look_ahead(state, first, budget) or not budget.has_room_for(queued + promised + 1):
        return []
    in_the_journal = Counter(turn.began.member for turn in history.open_turns.values() if turn.began.assignment)
    starting = Counter[int | None](turn.agent.place for turn in state.turns) - in_the_journal
    return [StartTurn(state.pool.choose(history, starting, now))]


def _may_precede_the_baseline(state: State, member: AgentState) -> bool:
    """Return whether this agent may take one turn before the baseline has a score, to show early that it works.

    It may not if there are roles or a prompt of the user's, since the user's templates may count on a score.
    """
    return member.agent.reads_prompt and not member.agent.options.prompt and not state.has_roles


def _look_ahead(state: State, member: AgentState, budget: Budget) -> int:
    """Return how many proposals may be under way at once.

    It is just enough to keep the devices busy: a stale idea is a worse idea, and costs money.
    """
    history = state.history
    # A sweep or groundwork keeps one device busy, and the agent's next idea should know what it found.
    sweeps = len(history.sweeps) + sum(bool(p.sweep) for p in history.waiting.values())
    unspoken_for = len(state.devices) - sweeps - groundwork.awaited(history)
    may_need_a_verdict = member.wasted > 1 and history.has_baseline
    if not state.overlap or may_need_a_verdict:
        return min(unspoken_for, len(idle_devices(state)))
    if _seconds_to_propose(state) > max(LONG_TURN, RUNS_IN_A_LONG_TURN * budget.run_seconds):
        # A verdict is cheap to wait for, and long turns side by side write rival rewrites that cannot be merged.
        return min(unspoken_for, len(state.devices) - len(history.unjudged))
    needed = (_seconds_to_propose(state) - NEGLIGIBLE_WAIT) / max(budget.run_seconds, 1e-3)
    return unspoken_for * min(FURTHEST_AHEAD, max(1, math.ceil(needed)))


def _seconds_to_propose(state: State) -> float:
    return statistics.median(state.turn_seconds or [0.0]) + statistics.median(state.gate_seconds or [0.0])


def _seconds_until_a_proposal(state: State, now: Now) -> float:
    """Estimate how long a free device has until the next proposal is ready.

    Without overlap it is zero during a turn, since the device must stay free however long the turn takes.
    """
    if state.history.waiting or state.is_proposing or (state.turns and not state.overlap):
        return 0.0
    if state.turns:
        return state.in_flight[state.turns[0]] + _seconds_to_propose(state) - now.elapsed
    return state.pool.seconds_until_free(now)


# The end of the search


def stop_at_once(state: State, now: Now) -> list[Action]:
    stop = state.history.stop_asked
    return [EndSearch(STOPPED)] if stop and stop.now else []


def fail_early(state: State, now: Now) -> list[Action]:
    """Give up if no agent can work at all, so that the user hears of it while still there, not after the baseline."""
    members = state.pool.members
    if not members or any(member.has_worked or not member.is_given_up for member in members):
        return []
    failure = last_failed_turn(state.history).failure
    return [GiveUp("agent")] if failure and failure.kind in ERRORS else []


def end_search(state: State, now: Now) -> list[Action]:
    if state.history.unjudged or state.jobs:
        return []
    ending = _ending(state, now)
    return [ending] if ending else []


def publish(state: State, now: Now) -> list[Action]:
    """Publish new verdicts to the branch and the log. The search asks this rule last, so the next run starts first."""
    if any(isinstance(work, Publish) for work in state.in_flight):
        return []
    return [Publish()] if state.published != len(state.history.judged) else []


def _ending(state: State, now: Now) -> EndSearch | GiveUp | None:
    """Return the action that ends the search, or None if further experiments may still be opened."""
    history = state.history
    budget = Budget(history, now)
    if history.stop_asked:
        return EndSearch(STOPPED)
    if _can_serve_the_user(state, budget):
        return None
    if reason := budget.limit_reached():
        return EndSearch(reason)
    if state.turns or state.is_proposing or history.waiting or history.unjudged or history.uncombined or history.sweeps:
        return None
    if state.patches:
        return None
    if not state.pool.members:
        return EndSearch("it has tried every patch, and has no agent to ask for more")
    if state.is_out_of_money or not budget.can_pay_for_a_turn:
        return EndSearch(f"reached the cost limit of ${history.launch.limits.cost:g}, with ${history.cost:.2f} spent")
    if state.refusals >= MOST_REFUSALS:
        return GiveUp("refusals")
    if not state.pool.in_play:
        turn = last_failed_turn(history)
        if turn.failure and turn.failure.kind == "exhausted":
            return EndSearch(f"{turn.agent} has tried every setting within its reach")
        return GiveUp("agent")
    wait = state.pool.seconds_until_free(now)
    if wait and wait + budget.run_seconds > budget.search_seconds_left:
        reset = datetime.fromtimestamp(now.unix + wait)
        return EndSearch(f"no agent is available until {reset:%a %H:%M}, which is past the session's deadline")
    return None


def _can_serve_the_user(state: State, budget: Budget) -> bool:
    """Return whether a request of the user's can still be served.

    A request outranks the limits, but does not wait past the deadline for an agent.
    """
    if any(proposal.wish for proposal in state.history.waiting.values()):
        return True
    wait = state.pool.readers.seconds_until_free(budget.now)
    requests = state.history.wishes.values()
    return any(request.tree or wait <= max(0, budget.search_seconds_left) for request in requests)


def last_failed_turn(history: History) -> Turn:
    """Return the latest failed turn in which an agent was asked for an edit."""
    turns = reversed(history.turns.values())
    return next(turn for turn in turns if turn.failure and turn.began.assignment and turn.began.member is not None)


def _next_change(state: State, now: Now) -> float:
    """Return the first moment at which the passing of time alone can give a rule something to do."""
    if state.end_reason is not None:
        return math.inf
    budget = Budget(state.history, now)
    moments = [member.free_at for member in state.pool.in_play]
    moments += _check_deadlines(state).values()
    if budget.has_room_for(1):
        moments.append(now.elapsed + max(SHORTEST_WAIT, budget.search_seconds_left - budget.run_seconds))
    return min((moment for moment in moments if moment > now.elapsed), default=math.inf)


# After the search


def cancel_the_rest(state: State, now: Now) -> list[Action]:
    unwanted = [work for work in state.in_flight if not _belongs_to_the_closing(state.history, work)]
    return [Cancel(work) for work in unwanted if work not in state.cancelled]


def call_last_roles(state: State, now: Now) -> list[Action]:
    if state.has_called_last_roles or state.cancelled or not _wants_last_roles(state.history):
        return []
    return [CallLastRoles()]


def plan_closing_check(state: State, now: Now) -> list[Action]:
    """Plan the closing check's runs, and plan them again if a device is lost.

    They all go on one node, since scores are compared only within a node.
    """
    history = state.history
    if state.closing_runs is not None or state.jobs or state.cancelled or not state.devices:
        return []
    node = state.devices[0].node
    runs = closing_runs(history, node)
    if history.launch.purpose == "check":
        return [PlanClosingCheck(runs)]
    budget = Budget(history, now)
    rounds = math.ceil(len(runs) / sum(device.node == node for device in state.devices))
    fits = history.stop_asked or rounds * budget.run_seconds <= OVERTIME * max(0, budget.seconds_left)
    return [PlanClosingCheck(runs if fits and not was_checked(history) else [])]


def extend_closing_check(state: State, now: Now) -> list[Action]:
    """Add one round to the closing check, if that may settle it, and there is time or the runs are short."""
    history = state.history
    if state.closing_runs != [] or state.closing_rounds != 1 or state.jobs or history.launch.budget:
        return []
    if not Check.of(history).needs_a_further_round:
        return []
    runs = closing_runs(history, history.checks[-1].node)
    budget = Budget(history, now)
    has_time = not history.stop_asked and len(runs) * budget.run_seconds <= budget.seconds_left
    return [PlanClosingCheck(runs)] if has_time or budget.run_seconds <= CHEAP_RUN else []


def make_closing_run(state: State, now: Now) -> list[Action]:
    if not state.closing_runs or not _wants_closing_check(state.history):
        return []
    request = state.closing_runs[0]
    for device in state.free:
        if device.node == request.node:
            return [StartRun(device, request)]
    return []


def finish(state: State, now: Now) -> list[Action]:
    return [] if state.in_flight else [Finish()]


def _belongs_to_the_closing(history: History, work: Work) -> bool:
    if isinstance(work, StartRun):
        return work.request.purpose == "check" and _wants_closing_check(history)
    return isinstance(work, Publish) or (isinstance(work, CallLastRoles) and _wants_last_roles(history))


def _wants_closing_check(history: History) -> bool:
    return history.launch.purpose != "trial" and (not history.stop_asked or history.stop_asked.check)


def _wants_last_roles(history: History) -> bool:
    return history.launch.purpose == "search" and not (history.stop_asked and history.stop_asked.now)
