"""Writes --fail-if options, and reads their verdicts."""

import re


def checks(*conditions):
    return [word for condition in conditions for word in ("--fail-if", condition)]


def verdicts(stderr):
    """The first word or two of what was said first about each condition."""
    return {condition: verb for verb, condition in reversed(re.findall(r"^hookline: (passed|failed|cannot judge) '(.*?)': ", stderr, re.MULTILINE))}
