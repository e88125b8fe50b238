"""Work out and in again: through the thresholds file, and through the browser's storage."""

import io
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from cutline.arrays import Array
from cutline.data.decisions import Decisions, recorded_population
from cutline.data.population import Population
from cutline.errors import InputError
from cutline.reading.options import ReadOptions
from cutline.rule.record import LabelRecord, Record
from cutline.rule.rule import OVERALL, Rule
from cutline.rule.thresholds import Thresholds
from cutline.tuning.claims import with_claims
from cutline.workspace.aim import Aim, review_goals
from cutline.workspace.files import Files, overlaid
from cutline.workspace.sliders import Sliders
from cutline.workspace.work import Work

KEY = "workspace"  # within the file's tuning settings


def exported(work: Work) -> Thresholds:
    """The thresholds, the claims that still hold, and all that is needed to go on from here."""
    chosen = with_claims(work.decisions, work.tuned)
    settings = {**chosen.record.settings, KEY: _in_progress(work)}
    return Thresholds(chosen.rule, replace(chosen.record, settings=settings, reading=work.files.options.to_record()))


def _in_progress(work: Work) -> dict[str, Any]:
    sliders, names = work.sliders, np.array(work.data.names, object)
    on_the_global = (sliders.rule.thresholds[OVERALL] == sliders.shared[:, None]).all(axis=0)
    return {
        **work.aim.to_dict(work.data.names),
        "global": sliders.shared.tolist(),
        "pinned": names[sliders.own[OVERALL] & on_the_global].tolist(),
        "locked": names[sliders.locked].tolist(),
        "population": work.data.population.to_settings(),
    }


def reading_of(chosen: Thresholds) -> ReadOptions:
    """How the file that these thresholds came from was read."""
    return ReadOptions.from_record(chosen.record.reading)


def adopted(files: Files, chosen: Thresholds, aim: Aim) -> tuple[Work, list[str]]:
    """Work that starts from these thresholds, and what the user should hear. `aim` holds if the file has none."""
    files = _read_as_recorded(files, chosen)
    decisions = Decisions.of(files.study.data, chosen).settled()
    data, remarks = decisions.dataset, list(decisions.doubts)
    labels = {chosen.names[place]: label for label, place in enumerate(decisions.places.tolist()) if place >= 0}
    stored = chosen.record.settings.get(KEY)
    with _damage_refused():
        try:
            data = data.with_population(
                Population(**stored["population"]) if stored else recorded_population(chosen, data)
            )
        except InputError:
            remarks.append("The weights that it records are not in this data, so the rows stand for themselves.")
        sliders = Sliders.of(data, decisions.rule, stored and stored["global"])
        if stored:
            aim, sliders = Aim.from_dict(stored, labels), _with_pins_and_locks(sliders, stored, labels)
        elif chosen.expected:
            fixed = [
                name for name, one in zip(chosen.names, chosen.record.labels, strict=True) if one.status == "fixed"
            ]
            aim, sliders = Aim.behind(chosen, labels), sliders.with_lock(_among(fixed, labels))
    aim = aim.for_rule(sliders.rule)
    if not stored and len(review_goals(chosen)) > 1:
        remarks.append(f"Its labels have different review goals. Tuning again gives them all {aim.review}.")
    return Work(files, sliders, aim, chosen), remarks


def _among(names: list[str], labels: Mapping[str, int]) -> Array:
    return np.array([labels[name] for name in names if name in labels], np.int64)


def _with_pins_and_locks(sliders: Sliders, stored: Mapping[str, Any], labels: Mapping[str, int]) -> Sliders:
    pinned = _among(stored["pinned"], labels)
    return sliders.with_lock(pinned).with_lock(pinned, False).with_lock(_among(stored["locked"], labels))


def _read_as_recorded(files: Files, chosen: Thresholds) -> Files:
    """What was only guessed about the data yields to the thresholds: its reading, kind, positive class and names."""
    spec, recorded = chosen.rule.spec, reading_of(chosen)
    if spec.task not in (None, "spans", files.study.data.task):
        recorded = replace(recorded, task=spec.task)
    if files.main and overlaid(recorded, files.options) != files.options:
        files = files.read_again(files.options, like=recorded)
    guessed = files.study.data
    data, options = Decisions.of(guessed, chosen).settled().dataset, dict[str, Any]()
    if (data.kind, data.spec.lower_is_positive) != (guessed.kind, guessed.spec.lower_is_positive):
        options |= {"scores_are": data.kind, "lower_is_positive": data.spec.lower_is_positive}
    if data.spec.head and data.spec.head != guessed.spec.head:
        options["positive"] = data.spec.head.positive_class
    if spec.task and spec.named and not data.named:
        data = data.with_spec(names=spec.names, named=True)
        options |= {} if data.spec.head or not data.has_rows else {"names": spec.names}
    return files if data is guessed else files.holding(data, **options)


@contextmanager
def _damage_refused() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, AttributeError, IndexError):
        raise InputError("its record of goals and locks is damaged. Export it again.") from None


def memo(work: Work) -> str:
    """All but the tuner's claims, small enough to send to the browser after every move. It holds no row."""
    rule = work.sliders.rule
    facts = {"by": rule.by, "slices": rule.slices, "reading": work.files.options.to_record(), KEY: _in_progress(work)}
    # Followers are left out, so that a memo grows with the work and not with the labels.
    moved = np.flatnonzero(work.sliders.own.any(axis=0))
    own = {"moved": moved.tolist(), "thresholds": rule.thresholds[..., moved].tolist()}
    return json.dumps(facts | own, separators=(",", ":"))


def recalled(files: Files, kept: str, tuning: str | None) -> tuple[Work, list[str]]:
    """From a `memo`, and the text of the thresholds file of the last tuning."""
    with _damage_refused():
        facts = json.loads(kept)
        if files.main and (options := ReadOptions.from_record(facts["reading"])) != files.options:
            files = files.read_again(options)
        data, shared = files.study.data, np.array(facts[KEY]["global"])
        thresholds = np.tile(shared[:, None], (1 + len(facts["slices"]), 1, len(data.names)))
        thresholds[..., facts["moved"]] = facts["thresholds"]
        rule = Rule(data.spec, thresholds, data.scale.cuts(thresholds), facts["by"], tuple(facts["slices"]))
        record = Record((LabelRecord(),) * len(data.names), settings={KEY: facts[KEY]})
    work, remarks = adopted(files, Thresholds(rule, record), Aim())
    return replace(work, tuned=Thresholds.load(io.StringIO(tuning)) if tuning else None), remarks
