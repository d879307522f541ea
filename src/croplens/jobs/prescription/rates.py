"""The user's rates: reading `--rates`, and finding each feature's."""

import math
import re
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from croplens.core.errors import OptionError
from croplens.labels.photos import UNKNOWN
from croplens.labels.placed import numbers, words

Rates = str | Mapping[Any, float] | Sequence[str] | None

AS_TYPED = "column"
_SYNTAX = (
    "Give classes as missed=200,sprayed=0 and ranges of a number as '<2=100,2-4=200,>=4=300', "
    f"with decimal points. For a column that holds the rates themselves, give --rates {AS_TYPED}"
)
_RATE_COLUMN = re.compile(r"(?i)(?<![a-z])(rate|dose|dosis|rx|l_?ha|kg_?ha)")
_N = r"(-?(?:\d+\.\d+|\d+|\.\d+))"
_MOST_NAMED = 8


class Rule(NamedTuple):
    key: str
    rate: float


class Span(NamedTuple):
    low: float
    high: float
    ends: str = "both"
    """Which ends it includes, in pandas' words."""


class Assignment(NamedTuple):
    rates: np.ndarray
    """For each row."""
    rules: list[Rule]
    notes: list[str]


def as_rate(value: Any, what: str) -> float:
    try:
        rate = float(value)
    except (TypeError, ValueError):
        rate = math.nan
    if not 0 <= rate < math.inf:
        raise OptionError(f"{what} must be a number from 0 upwards, not {value!r}")
    return rate


def _rules(rates: str | Mapping[Any, float] | Sequence[str]) -> list[Rule]:
    if isinstance(rates, Mapping):
        rates = [f"{key}={rate};" for key, rate in rates.items()]
    rules = []
    for text in [rates] if isinstance(rates, str) else rates:
        for item in filter(str.strip, text.split(";" if ";" in text else ",")):
            if not (match := re.fullmatch(r"(.*[^<>\s])\s*[=:]([^=:]*)", item.strip())):
                raise OptionError(f"--rates: {item.strip()!r} is not VALUE=RATE. {_SYNTAX}")
            rules.append(Rule(match[1], as_rate(match[2], f"--rates: the rate for {match[1]}")))
    if not rules:
        raise OptionError(f"--rates is empty. {_SYNTAX}")
    return rules


def _span(key: str) -> Span | None:
    key = key.replace(" ", "").replace("≥", ">=").replace("≤", "<=")
    if match := re.fullmatch(rf"{_N}(?:(?:-|–|\.\.|to|:){_N})?", key):
        return Span(float(match[1]), float(match[2] or match[1]))
    if match := re.fullmatch(rf"(<=|<|\.\.){_N}", key):
        return Span(-math.inf, float(match[2]), "left" if match[1] == "<" else "both")
    if match := re.fullmatch(rf"(>=|>){_N}|{_N}(?:\+|-|\.\.)", key):
        return Span(float(match[2] or match[3]), math.inf, "right" if match[1] == ">" else "both")
    return None


def _in_order(spans: list[tuple[Span, Rule]]) -> list[tuple[Span, Rule]]:
    """Later ones win a shared end: the range that starts there, then `<=`, then a single value."""
    ranges = sorted(pair for pair in spans if pair[0].low != pair[0].high)
    for span, rule in ranges:
        if span.low > span.high:
            raise OptionError(f"--rates: the range {rule.key} must go from low to high")
    singles = sorted(pair for pair in spans if pair[0].low == pair[0].high)
    for (one, first), (other, second) in (*pairwise(ranges), *pairwise(singles)):
        if one.high > other.low or one == other:
            raise OptionError(f"--rates: {first.key} and {second.key} overlap")
    return sorted(ranges, key=lambda pair: pair[1].key.startswith(("<=", "≤"))) + singles


def _listed(values: pd.Series) -> str:
    found = values.map(str).unique().tolist()
    return ", ".join(found[:_MOST_NAMED]) + ", ..." * (len(found) > _MOST_NAMED)


def _by_rules(column: pd.Series, rules: list[Rule], where: str) -> tuple[np.ndarray, list[Rule]]:
    """Each row's rate or NaN, and the classes that were named but do not occur."""
    text, rates = words(column), np.full(len(column), np.nan)
    keys = words(pd.Series([rule.key for rule in rules]))
    if keys.duplicated().any():
        raise OptionError(f"--rates names {rules[keys.duplicated().argmax()].key} twice")
    spans, unused = [], []
    for key, rule in zip(keys, rules, strict=True):
        named = (text == key).to_numpy(bool)
        rates[named] = rule.rate
        if span := _span(key):
            spans.append((span, rule))
        elif not named.any():
            unused.append(rule)
    spans = _in_order(spans)
    is_number = text.str.fullmatch(r"[-+]?[\d.,]*\d(e[-+]?\d+)?").to_numpy(bool)
    left = np.isnan(rates) & ~text.isin(["", UNKNOWN]).to_numpy(bool)
    if any(span.low != span.high for span, _ in spans) and (left & ~is_number).any():
        raise OptionError(
            f"--rates gives ranges, but {column.name} holds {_listed(column[left & ~is_number])}. "
            f"{_SYNTAX}"
        )
    if spans:
        values = pd.Series(numbers(column.where(is_number), where))
        for span, rule in spans:
            rates[left & values.between(*span).to_numpy()] = rule.rate
    return rates, unused


def _as_typed(column: pd.Series, where: str) -> np.ndarray:
    rates = numbers(column.where(words(column) != UNKNOWN), where)
    if np.isnan(rates).all():
        raise OptionError(f"{where}: the column {column.name} holds no rates")
    for extreme in (np.nanmin(rates), np.nanmax(rates)):
        as_rate(float(extreme), f"{where}: each rate in {column.name}")
    return rates


def assign(column: pd.Series, given: Rates, elsewhere: float, where: str) -> Assignment:
    """What no rate covers gets `elsewhere`, and a note says so."""
    if given is None and not _RATE_COLUMN.search(str(column.name)):
        raise OptionError(f"--rates is needed; {column.name} holds {_listed(column)}. {_SYNTAX}")
    rules, unused = list[Rule](), list[Rule]()
    if given is None or given in (AS_TYPED, [AS_TYPED]):
        rates = _as_typed(column, where)
    else:
        rules = _rules(given)
        rates, unused = _by_rules(column, rules, where)
    blank = np.isnan(rates) & words(column).isin(["", UNKNOWN]).to_numpy(bool)
    uncovered = np.isnan(rates) & ~blank
    absent = ", ".join(rule.key for rule in unused if rule.key.casefold() != UNKNOWN)
    if np.isnan(rates).all() or (absent and uncovered.any()):  # most likely a slip of the pen
        raise OptionError(
            f"--rates: no row's {column.name} is {absent or 'among those given'}, and these values "
            f"have no rate: {_listed(column[np.isnan(rates)])}. Give each its rate. {_SYNTAX}"
        )
    notes = [f"No row's {column.name} is {absent}."] if absent else []
    for rows, what in (
        (blank, "is empty or unknown"),
        (uncovered, f"has no rate ({_listed(column[uncovered])})"),
    ):
        if rows.any():
            notes.append(
                f"In {rows.sum():,} of {len(rows):,} rows, {column.name} {what}; they get the "
                f"--elsewhere rate, {elsewhere:.12g}."
            )
    return Assignment(np.where(np.isnan(rates), elsewhere, rates), rules, notes)
