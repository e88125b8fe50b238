"""Convert frozen dataclasses to JSON objects and back, checking each value against its type annotation.

A thresholds file may have been trimmed by hand, or written by another release. Loading therefore follows three rules:

- A value of the wrong type is refused, with the path of its key.
- A missing or null key takes its field's default. If the field has none, the optional part that contains it is ignored.
- Unknown keys and ignored parts are kept in `extra`, and are written again unchanged.
"""

import math
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import MISSING, dataclass, field, fields
from types import NoneType, UnionType
from typing import Any, ClassVar, NamedTuple, Self, TypeVar, get_args, get_origin, get_type_hints

from cutline.phrases import quoted

Default = TypeVar("Default")
Decoder = Callable[[Any], Any]


class DecodeError(ValueError):
    """A JSON value does not fit its type. `path` holds the keys and list positions that lead to it."""

    def __init__(self, problem: str, *path: str | int) -> None:
        self.problem, self.path = problem, path

    def inside(self, *outer_path: str | int) -> Self:
        """Put the path of the enclosing object in front of this error's path, and return the error."""
        self.path = (*outer_path, *self.path)
        return self

    def __str__(self) -> str:
        steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.path)
        return f"{''.join(steps).removeprefix('.')} {self.problem}".strip()


class MissingKeyError(DecodeError):
    """A JSON object lacks a key that has no default."""


def optional(default: Default, *, written_with: tuple[str, ...] = ()) -> Default:
    """Declare a field that is left out of the JSON while it has its default value.

    It is written even then if one of the fields named in `written_with` is not None.
    """
    return field(default=default, metadata={"written_with": written_with})


@dataclass(frozen=True)
class JsonRecord:
    """A frozen dataclass that is stored as one JSON object, with one key for each field.

    `bool(record)` is False if all the fields have their defaults. A field named `metrics` is not stored under its own
    name: its entries are written directly in the object, beside the other keys.

    Attributes:
        extra: The loaded keys that no field holds.
        loaded_keys: The keys that the loaded object had, so that a key which was absent is not written as null.
    """

    JSON_KEYS: ClassVar[Mapping[str, str]] = {}  # for the fields whose key differs from their name

    extra: Mapping[str, Any] | None = field(default=None, kw_only=True, compare=False, repr=False)
    loaded_keys: tuple[str, ...] | None = field(default=None, kw_only=True, compare=False, repr=False)

    def __bool__(self) -> bool:
        return any(getattr(self, entry.name) != entry.default for entry in _schema(type(self)).values())

    def to_dict(self) -> dict[str, Any]:
        """Return the record as plain dicts, lists and numbers."""
        document: dict[str, Any] = {}
        extra = deepcopy(self.extra) if self.extra else {}
        for key, entry in _schema(type(self)).items():
            value = getattr(self, entry.name)
            if key == "metrics":
                document.update(value)
            elif value is not entry.default and value != entry.default:
                document[key] = _encoded(value)
            elif self._writes_default(key, entry):
                document[key] = extra[key] if key in extra else _encoded(value)
        for key, value in extra.items():
            document.setdefault(key, value)
        return document

    def _writes_default(self, key: str, entry: "_SchemaEntry") -> bool:
        """Return whether `to_dict` writes the `key` of a field that has its default value."""
        if self.loaded_keys is not None and key not in self.loaded_keys:
            return False
        return entry.written_with is None or any(getattr(self, name) is not None for name in entry.written_with)

    @classmethod
    def from_dict(cls, document: Any) -> Self:
        """Build the record from a JSON object. Raise `DecodeError` if the object does not fit."""
        schema = _schema(cls)
        values: dict[str, Any] = {"metrics": {}} if "metrics" in schema else {}
        extra = {}
        for key, value in _object(document).items():
            entry = None if key == "metrics" else schema.get(key)
            try:
                if entry is not None:
                    values[entry.name] = entry.decode(value)
                    if entry.written_with is not None and values[entry.name] == entry.default:
                        extra[key] = value  # it would otherwise be left out when the record is written
                elif "metrics" in schema and _is_metric(key, value):
                    values["metrics"][key] = None if value is None else number(value)
                else:
                    extra[key] = value
            except DecodeError as error:
                is_absent = value is None or isinstance(error, MissingKeyError)
                if not is_absent or entry is None or entry.default is MISSING:
                    raise error.inside(key) from None
                extra[key] = value
        for key, entry in schema.items():
            if entry.default is MISSING and key not in document:
                raise MissingKeyError("is missing", key)
        return cls(**values, extra=extra or None, loaded_keys=tuple(document))


class _SchemaEntry(NamedTuple):
    """How one field of a `JsonRecord` is read from JSON and written to it."""

    name: str
    default: Any  # MISSING if the key is required
    written_with: tuple[str, ...] | None  # None if the key is always written
    decode: Decoder


_SCHEMAS: dict[type, dict[str, _SchemaEntry]] = {}


def _schema(cls: type[JsonRecord]) -> dict[str, _SchemaEntry]:
    """Describe the stored fields of a record class, by JSON key and in the order in which they are written."""
    if cls not in _SCHEMAS:
        annotations, schema = get_type_hints(cls), {}
        for declared in fields(cls):
            if declared.compare:
                name, written_with = declared.name, declared.metadata.get("written_with")
                default = declared.default if declared.default_factory is MISSING else declared.default_factory()
                entry = _SchemaEntry(name, default, written_with, decoder_for(annotations[name]))
                schema[cls.JSON_KEYS.get(name, name)] = entry
        _SCHEMAS[cls] = schema
    return _SCHEMAS[cls]


def _is_metric(key: str, value: Any) -> bool:
    """Return whether a key that matches no field belongs in `metrics`, and not in `extra`.

    Any number or null does. So do precision, recall and f1 always, so that a wrong type there is reported as an error.
    """
    return value is None or _is_number(value) or key in ("precision", "recall", "f1")


def _encoded(value: Any) -> Any:
    """Convert a field's value to JSON types: records become dicts, and tuples become lists."""
    if isinstance(value, (tuple, list)):
        holds_records = bool(value) and isinstance(value[0], JsonRecord)
        return [item.to_dict() for item in value] if holds_records else list(value)
    if isinstance(value, JsonRecord):
        return value.to_dict()
    if isinstance(value, dict):
        return {key: _encoded(item) for key, item in value.items()}
    return value


def decoder_for(annotation: Any) -> Decoder:
    """Return the function that checks a JSON value against a type annotation and converts it to that type."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is UnionType:
        return _union_decoder(arguments)
    if origin is tuple:
        return _tuple_decoder(arguments[0], None if arguments[-1] is Ellipsis else len(arguments))
    if origin is Mapping:
        return _mapping_decoder(decoder_for(arguments[1]))
    return _SCALAR_DECODERS.get(annotation) or annotation.from_dict


def _union_decoder(members: tuple[Any, ...]) -> Decoder:
    allows_null = NoneType in members
    *first_decoders, last_decoder = (decoder_for(member) for member in members if member is not NoneType)

    def decode(value: Any) -> Any:
        if value is None and allows_null:
            return None
        for decoder in first_decoders:
            with suppress(DecodeError):
                return decoder(value)
        return last_decoder(value)

    return decode


def _tuple_decoder(item_type: Any, length: int | None) -> Decoder:
    decode_item = decoder_for(item_type)

    def decode(values: Any) -> tuple[Any, ...]:
        if not isinstance(values, (list, tuple)) or length not in (None, len(values)):
            raise _wrong_type("a list" if length is None else f"a list of {length} values", values)
        if item_type is float and _are_finite_numbers(values):
            return tuple(values)
        return tuple(decoded_at(position, decode_item, value) for position, value in enumerate(values))

    return decode


def _mapping_decoder(decode_item: Decoder) -> Decoder:
    return lambda document: {key: decoded_at(key, decode_item, value) for key, value in _object(document).items()}


def decoded_at(step: str | int, decode: Decoder, value: Any) -> Any:
    """Return `decode(value)`. `step` is the value's key or list position, and is added to the path of any error."""
    try:
        return decode(value)
    except DecodeError as error:
        raise error.inside(step) from None


def _are_finite_numbers(values: list[Any] | tuple[Any, ...]) -> bool:
    """Quickly check that a list holds only finite numbers. On False, the caller checks each value in turn.

    Speed matters because the histograms of 10,000 labels hold 600,000 numbers.
    """
    try:
        return {int, float}.issuperset(map(type, values)) and math.isfinite(sum(values))
    except OverflowError:
        return False


def _is_number(value: Any) -> bool:
    return isinstance(value, (int, float)) and not isinstance(value, bool) and abs(value) <= sys.float_info.max


def number(value: Any) -> Any:
    """Return a finite number unchanged, and raise `DecodeError` for anything else."""
    if not _is_number(value):
        raise _wrong_type("a number", value)
    return value


def _whole_number(value: Any) -> int:
    if not _is_number(value) or value != int(value):
        raise _wrong_type("a whole number", value)
    return int(value)


def _boolean(value: Any) -> bool:
    if value not in (True, False):
        raise _wrong_type("true or false", value)
    return bool(value)


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise _wrong_type("text", value)
    return value


def _object(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise _wrong_type("an object", value)
    return value


def _wrong_type(wanted: str, value: Any) -> DecodeError:
    return DecodeError(f"must be {wanted}, not {'null' if value is None else quoted(value)}")


_SCALAR_DECODERS: dict[Any, Decoder] = {float: number, int: _whole_number, bool: _boolean, str: _text}
