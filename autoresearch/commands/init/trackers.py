"""The keys that let an experiment tracker's records outlive each run's copy, under the run's own name."""

import json
import os
import re
from collections.abc import Iterable
from typing import Any

from autoresearch.lab.environment import EXPERIMENT_VARIABLE, TAG_VARIABLE, TENSORBOARD_VARIABLE, WORKSPACE_VARIABLE

RUN_NAME = f"${{{TAG_VARIABLE}}}-${{{EXPERIMENT_VARIABLE}}}-seed${{AUTORESEARCH_SEED}}"
HERE = f"${WORKSPACE_VARIABLE}"
IMPORT = r"(?m)^\s*(?:import (?:[^#\n]*, *)?|from )"
SIGNS = {
    "W&B": IMPORT + r"wandb\b|WandbLogger|(?:report_to|log_with)\W+wandb",
    "MLflow": IMPORT + r"mlflow\b|MLFlowLogger|(?:report_to|log_with)\W+mlflow",
    "TensorBoard": r"SummaryWriter|TensorBoardLogger|callbacks\.TensorBoard|create_file_writer|report_to\W+tensorboard",
}


def used_in(texts: Iterable[str]) -> list[str]:
    code = "\n".join(texts)
    return [name for name, sign in SIGNS.items() if re.search(sign, code)]


def keys_for(trackers: list[str]) -> tuple[dict[str, Any], list[str], list[str]]:
    """Return the variables, the folders for the records, and what the user should be told."""
    env: dict[str, str | None] = {}
    folders = []
    notes = []
    if "W&B" in trackers:
        env |= {"WANDB_RUN_GROUP": f"${TAG_VARIABLE}", "WANDB_NAME": RUN_NAME, "WANDB_DIR": HERE}
        env |= {f"WANDB_{part.upper()}_DIR": f"{HERE}/wandb/{part}" for part in ("cache", "config", "data")}
        folders.append("wandb")
        if os.environ.get("WANDB_API_KEY") and os.environ.get("WANDB_MODE") not in ("offline", "disabled"):
            env["WANDB_API_KEY"] = None
            notes.append("W&B: runs get your WANDB_API_KEY, which edited code can read. Their files are in wandb/.")
        else:  # the login is in ~/.netrc, beside other passwords
            env["WANDB_MODE"] = "offline"
            notes.append(
                "W&B: runs are kept offline in wandb/, for `wandb sync --sync-all`. To log them as they go, "
                "export WANDB_API_KEY, and put its name in place of WANDB_MODE under `env`."
            )
    if "MLflow" in trackers:
        env["MLFLOW_RUN_CONTEXT"] = json.dumps({"mlflow.runName": RUN_NAME, "autoresearch.tag": f"${TAG_VARIABLE}"})
        if os.environ.get("MLFLOW_TRACKING_URI"):
            logins = ("MLFLOW_TRACKING_TOKEN", "MLFLOW_TRACKING_PASSWORD")
            env |= dict.fromkeys(name for name in ("MLFLOW_TRACKING_URI", *logins) if os.environ.get(name))
            notes.append("MLflow: runs go to your MLFLOW_TRACKING_URI. Edited code can read its login.")
        else:
            env |= {"MLFLOW_TRACKING_URI": f"{HERE}/mlruns", "MLFLOW_ALLOW_FILE_STORE": "true"}
            env["MLFLOW_EXPERIMENT_NAME"] = f"${TAG_VARIABLE}"  # MLflow makes its default one only in a new folder
            folders.append("mlruns")
            notes.append("MLflow: runs are kept in mlruns/.")
    if "TensorBoard" in trackers:
        env[TENSORBOARD_VARIABLE] = f"{HERE}/tensorboard/{RUN_NAME}"
        notes.append("TensorBoard: after each run, its event files are moved to tensorboard/, under the run's name.")
    return env, folders, notes
