"""`run`: begin or resume a session, and search until it ends."""

import asyncio
import os
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from autoresearch.commands import resume, slurm
from autoresearch.commands.launch import Launch
from autoresearch.commands.login import Logins
from autoresearch.commands.notify.notifier import notifying
from autoresearch.commands.signals import drive
from autoresearch.errors import AutoresearchError, first_error
from autoresearch.history import events, wording
from autoresearch.history.fold import History
from autoresearch.lab.confinement import unprotected
from autoresearch.process.awake import kept_awake
from autoresearch.process.secrets import redact
from autoresearch.program.program import Flags
from autoresearch.program.upstream import OTHER_LOG
from autoresearch.record.inventory import delete_folder
from autoresearch.record.observer import Observer
from autoresearch.record.record import Record
from autoresearch.record.workspace import Workspace
from autoresearch.report.writeup import write_up
from autoresearch.session.recovery import despite_the_disk
from autoresearch.session.start import end_session, search


@dataclass(frozen=True)
class Match:
    """What `compare` holds equal between sessions."""

    seed_offset: int = 0
    runs: int | None = None


def run_to_its_end(workspace: Workspace, flags: Flags, tag: str | None, new: bool, observer: Observer) -> History:
    """Run a session until it ends, with the workspace locked. Both the CLI and `autoresearch.run` call this."""
    slurm.wait_for_the_last_runner(workspace, observer)
    with workspace.lock(), kept_awake() as about_sleep, notifying(observer, workspace, flags) as notifier:
        if about_sleep:
            observer.note(about_sleep)
        return drive(run_session(workspace, flags, tag, new, notifier))


async def run_session(
    workspace: Workspace, given: Flags, tag: str | None, new: bool, observer: Observer, match: Match | None = None
) -> History:
    job_ends = None if match else slurm.job_end(observer)  # an arm of `compare` must not be cut short
    match = match or Match()
    earlier = resume.open_session(workspace, None if new else tag)
    resumed = None if new else earlier
    if tag and not resumed and not new:
        resume.refuse_a_second_session(workspace, tag)
    flags = resume.resumed_flags(resumed, given) if resumed else given
    launch = Launch(workspace, resumed, flags, observer)
    program, settings, task = launch.program, launch.settings, launch.task
    warnings = resume.check_resume(workspace, resumed, settings) if resumed else resume.lost_journal(workspace)
    checks = launch.preflight
    checks.git()
    delete_folder(workspace.scratch)  # what a killed runner left there may fill the disk
    checks.disk()
    tag = resumed.tag if resumed else resume.choose_tag(workspace, tag)
    notes = [f"Agent: {checks.pool.names}.", *checks.payers, *checks.search(program), *warnings]
    if task.results == OTHER_LOG and not resumed:
        notes.append(f"The log is {task.results}.")
    for note in filter(None, [*notes, unprotected(workspace, task)]):
        observer.note(note)
    if resumed and resume.has_the_same_agent(resumed, flags):
        checks.pool.remember(resumed)

    logins = Logins(workspace, task, checks.pool, observer)
    await launch.set_up(logins.before_download)
    if earlier and not resumed:
        Record(workspace, earlier).end("a new session replaced it")
    record = launch.record(tag, seed_offset=match.seed_offset)
    event = launch.event(
        record,
        "search",
        flags={name: redact(value) for name, value in flags.items()},
        limits=resume.limits(settings, resumed, given).model_copy(update={"runs": match.runs, "job_ends": job_ends}),
        system=settings.system.name,
    )
    try:
        night = partial(
            search,
            record,
            preflight=checks,
            program=program,
            flags=flags,
            observer=observer,
            before_patches=logins.before_patches,
        )
        end_session(record, await despite_the_disk(night, record, event, checks, observer))
    except BaseException as error:
        cause = first_error(error)
        with suppress(AutoresearchError, OSError):  # the first error is the one to tell
            reason = "paused" if isinstance(cause, asyncio.CancelledError) else redact(str(cause))
            record.add(events.Stopped(reason=wording.gist(reason, 300), final=False))
            for note in record.publish():
                observer.note(note)
        raise
    history = record.history
    if writers := [name for name, role in settings.system.roles.items() if role.gives == "write-up"]:
        observer.note(f"The write-up is in {os.path.relpath(write_up(workspace, history, writers))}.")
    return history
