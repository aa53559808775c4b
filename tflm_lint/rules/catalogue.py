"""Every rule, gathered from the folders of this package."""

import pkgutil
from functools import cache
from importlib import import_module

from tflm_lint import rules
from tflm_lint.rules.rule import Rule


@cache
def all_rules() -> dict[str, Rule]:
    found = {
        member.name: member
        for module in pkgutil.walk_packages(rules.__path__, f"{rules.__name__}.")
        for member in vars(import_module(module.name)).values()
        if isinstance(member, Rule)
    }
    return dict(sorted(found.items()))


def page(rule: Rule) -> str:
    """The rule's manual page, in Markdown."""
    summary, _, body = rule.manual.partition("\n")
    return f"# {rule.name}\n\n{summary}\n\nDefault level: {rule.level}.\n{body}\n"
