"""This module wraps the page's script, its style and any data into one HTML document."""

import base64
import hashlib
import json
from importlib.resources import files
from typing import Any

import jinja2

SCRIPTS = ["dom.js", "data.js", "chart.js", "plots.js", "head.js", "table.js", "experiment.js", "views.js", "main.js"]


def render(data: dict[str, Any] | None) -> str:
    """Without data, the document is the live page, which may ask its own server and no other."""
    script = "\n".join(['"use strict";', *map(_asset, SCRIPTS)])
    template = jinja2.Environment(autoescape=True).from_string(_asset("page.html.j2"))
    return template.render(
        style=_asset("page.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        claim=data and data["head"]["claim"],
        data=as_json(data),
    )


def as_json(data: object) -> str:
    """Write JSON without a `<`, so that no text in it can end the element that holds it."""
    return json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")


def _asset(name: str) -> str:
    return files(__package__).joinpath("assets", name).read_text("utf-8")
