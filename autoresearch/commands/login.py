"""Test an agent with one tiny turn, which is the only way to learn whether its provider accepts the login."""

from dataclasses import dataclass

from autoresearch.agents.agent import Agent, Reply
from autoresearch.agents.pool import AgentPool
from autoresearch.commands.standalone_jobs import edit_alone
from autoresearch.errors import SetupError
from autoresearch.history.values import Task
from autoresearch.process.secrets import redact
from autoresearch.record.observer import Observer
from autoresearch.record.workspace import Workspace

TEST_FILE = "trial.py"
TEST_TEXT = "ANSWER = 41  # tune: 1..99\n"
TEST_PROMPT = f"The file {TEST_FILE} holds this line:\n\n{TEST_TEXT}\nChange 41 to 42 in it, and stop.\n"


async def tiny_edit(workspace: Workspace, task: Task, agent: Agent) -> str:
    """Have the agent make a tiny edit, and describe the result. Raise SetupError if it makes none."""
    result, text = await edit_alone(workspace, task, agent, TEST_FILE, TEST_TEXT, TEST_PROMPT)
    if result.failure or text in (TEST_TEXT, ""):
        cause = result.failure.message if result.failure else f"its output is in {workspace.state / 'agent.log'}"
        raise SetupError(f"{agent.options.label} made no edit: {cause}")
    return f"{agent.options.label} edited a test file; {_cost(result.reply)}"


@dataclass
class Logins:
    """Tries the agents' logins once, before a download or patches would delay the news of a bad one."""

    workspace: Workspace
    task: Task
    pool: AgentPool
    observer: Observer
    _are_tried: bool = False

    async def before_download(self) -> None:
        await self._try("Nothing was downloaded.")

    async def before_patches(self) -> None:
        await self._try("To try the patches with no language model, add --agent tuner.")

    async def _try(self, last_words: str) -> None:
        """Try the agents in order until one answers. If all are refused, raise SetupError, ending with `last_words`."""
        if self._are_tried:
            return
        self._are_tried = True
        refusals = []
        for member in self.pool.members:
            if not member.agent.reads_prompt or member.agent.options.command:  # it has no login of ours to try
                break
            label = member.agent.options.label
            self.observer.doing(f"Trying the login of {label}")
            result, _ = await edit_alone(self.workspace, self.task, member.agent, TEST_FILE, TEST_TEXT, TEST_PROMPT)
            reply = result.reply
            if not reply.failure or reply.failure.kind in ("empty", "limit"):
                member.has_worked = not reply.failure
                self.observer.note(
                    f"The login of {label} was tried with one tiny turn, and is accepted; {_cost(reply)}."
                )
                break
            refusals.append(f"{label} cannot work: {reply.failure.message.rstrip('.')}.")
        if refusals and len(refusals) == len(self.pool.members):
            raise SetupError("\n".join([*refusals, last_words]))
        for refusal in refusals:
            self.observer.note(redact(refusal))


def _cost(reply: Reply) -> str:
    return "its cost is unknown" if reply.usage.cost is None else f"it cost ${reply.usage.cost:.4f}"
