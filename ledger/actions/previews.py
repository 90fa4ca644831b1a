"""What a template would send, or why it could not."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ledger.core import content
from ledger.errors import Invalid
from ledger.models import Template
from ledger.states import Channel
from ledger.values import segments, templating


@dataclass(frozen=True)
class Preview:
    title: str = ""
    text: str = ""
    variables: list[str] = field(default_factory=list)
    size: segments.Size | None = None
    # The characters that make it cost more segments.
    non_gsm: list[str] = field(default_factory=list)
    fault: Invalid | None = None


def of(template: Template, samples: Mapping[str, str]) -> Preview:
    """Render a template with sample values. A variable without a sample stands for itself."""
    for_push = template.title or template.platform or template.device_id
    try:
        title, in_title = _render("title", template.title, samples)
        text, in_text = _render("text", template.text, samples)
        content.check(Channel.PUSH if for_push else Channel.SMS, title, text)
    except Invalid as fault:
        return Preview(fault=fault)
    variables = list(dict.fromkeys(in_title + in_text))
    return Preview(title, text, variables, segments.measure(text), segments.non_gsm_characters(text))


def _render(name: str, source: str, samples: Mapping[str, str]) -> tuple[str, list[str]]:
    try:
        variables = templating.variables_of(source)
    except templating.BrokenTemplate as fault:
        raise Invalid(name, str(fault)) from None
    return templating.render(source, {variable: samples.get(variable) or variable for variable in variables}), variables
