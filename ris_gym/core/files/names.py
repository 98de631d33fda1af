"""Finding the documented quantities among the names in a file, without ever guessing.

A reader lists what it knows, and `find_quantities` says where each is. All readers so follow the
same rules. A quantity is taken only under a documented name. Two candidates for one quantity are
refused. So is a name that is nearly that of a quantity which would otherwise be left out. Any
other name is ignored.
"""

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ris_gym.core.errors import InputError

_PUNCTUATION = re.compile(r"""[\s_\-.,:()\[\]{}#%"']+|(?<=\d)(?=\D)|(?<=\D)(?=\d)""")
_PARTS = {"re": 0, "real": 0, "im": 1, "imag": 1}
_QUALIFIERS = "(?:link|path|channel|gain|weight|beam|id|idx|index|label|no|num|number|h|s|w)*"
"""Words that people join to a name with no underscore, as in `directlink`."""
_DISTINCTIVE_LETTERS = 5
"""A shorter name, such as `bs` or `fix`, is part of many others, and one slip from many more."""


@dataclass(frozen=True)
class Quantity:
    """Something that a file may hold, and the names under which the manual says that it may."""

    name: str
    also: tuple[str, ...] = ()
    """Its other names. An empty one admits the parts alone, `re` and `im`."""
    required: bool = True
    complex: bool = False
    """Whether it may be stored in two parts, `name_re` and `name_im`."""
    numbered: bool = False
    """Whether it may fill several columns, such as `name_0` or `name_3_17`."""

    @property
    def spellings(self) -> tuple[str, ...]:
        return self.name, *self.also


class Found(NamedTuple):
    """Where a quantity is."""

    spelling: str
    """The documented name that the file uses."""
    shape: tuple[int, ...]
    """One axis for each number in the names, and so empty unless they are numbered."""
    places: list[tuple[int, ...]]
    """For each entry in row-major order, its place among the names, or those of its two parts."""


class _Name(NamedTuple):
    """A name taken apart: `Cascade 3 (Real)` has the stem `cascade`, numbers (3,) and part 0."""

    stem: str
    numbers: tuple[int, ...]
    part: int | None

    @classmethod
    def of(cls, name: str) -> "_Name":
        words, index = _words(name), list[int]()
        part = _PARTS[words.pop()] if words and words[-1] in _PARTS else None
        while words and words[-1].isdecimal() and len(words[-1]) < 20:
            index.insert(0, int(words.pop()))
        return cls("_".join(words), tuple(index), part)

    def means(self, quantity: Quantity) -> bool:
        return (
            self.stem in quantity.spellings
            and (quantity.numbered or not self.numbers)
            and (quantity.complex if self.part is not None else bool(self.stem))
        )


def present(quantities: Collection[Quantity], names: Collection[str]) -> set[Quantity]:
    """The quantities that at least one of the names stands for."""
    parsed = list(map(_Name.of, names))
    return {each for each in quantities if any(name.means(each) for name in parsed)}


def find_quantities(
    quantities: Collection[Quantity],
    names: Sequence[str],
    kind: str,
    harmless: Collection[str] = (),
) -> dict[str, Found]:
    """Where each quantity that the file has is among its `names`.

    `kind` is "column" or "variable". The `harmless` names cannot be an optional quantity under
    a wrong name, however near they are.
    """
    parsed = list(map(_Name.of, names))
    own = {
        each: {place: name for place, name in enumerate(parsed) if name.means(each)}
        for each in quantities
    }
    taken = {place for places in own.values() for place in places}
    found = {}
    for quantity, places in own.items():
        indices = {name.numbers for name in places.values()}
        near = [
            name
            for place, name in enumerate(names)
            if place not in taken
            and (not places or _could_add_to(parsed[place].numbers, indices))
            and _is_near(name, quantity)
        ]
        if quantity.required and not places:
            hint = f" If `{near[0]}` holds it, rename that." if near else ""
            raise InputError(
                f"Expected a {kind} {_described(quantity)}, found: {_listed(names)}.{hint}"
            )
        if suspects := [name for name in near if name not in harmless]:
            raise InputError(
                f"The {kind} `{suspects[0]}` is nearly the known name `{quantity.name}`. If it "
                "holds that quantity, rename it so. If not, remove it or give it an unlike name."
            )
        if places:
            found[quantity.name] = _arranged(quantity, places, names, kind)
    return found


def _arranged(quantity: Quantity, own: dict[int, _Name], names: Sequence[str], kind: str) -> Found:
    """Put a quantity's names in order, if they give each of its entries exactly once."""
    entries: dict[tuple[int, ...], list[int]] = {}
    for place, name in own.items():
        entries.setdefault(name.numbers, []).append(place)
    spellings = {name.stem: place for place, name in own.items()}
    if len(spellings) > 1:
        raise _several(quantity, [names[place] for place in spellings.values()], kind)
    (spelling,) = spellings
    for index, places in entries.items():
        parts = {own[place].part for place in places}
        if len(parts) < len(places) or (None in parts and len(parts) > 1):
            raise _several(quantity, [names[place] for place in places], kind)
        if parts in ({0}, {1}):
            missing = "_".join([spelling, *map(str, index), "im" if 0 in parts else "re"])
            raise InputError(
                f"Expected a {kind} `{missing.lstrip('_')}` beside `{names[places[0]]}`, "
                f"found: {_listed(names)}."
            )
        places.sort(key=lambda place: own[place].part or 0)
    shape = _numbered_shape(spelling, entries)
    return Found(spelling, shape, [tuple(entries[index]) for index in sorted(entries)])


def _numbered_shape(stem: str, indices: Collection[tuple[int, ...]]) -> tuple[int, ...]:
    if len({len(index) for index in indices}) > 1:
        raise InputError(
            f"Expected all the `{stem}` columns to have as many numbers in their names."
        )
    axes = [sorted(set(axis)) for axis in zip(*indices, strict=True)]
    gapless = all(axis[0] <= 1 and axis[-1] - axis[0] == len(axis) - 1 for axis in axes)
    if not gapless or len(indices) != math.prod(map(len, axes)):
        raise InputError(f"Expected the `{stem}` columns to be numbered from 0 or 1, with no gaps.")
    return tuple(map(len, axes))


def _could_add_to(index: tuple[int, ...], indices: set[tuple[int, ...]]) -> bool:
    """Whether a misspelt name with this index could be one more of these numbered columns."""
    return index not in indices and len(index) == len(next(iter(indices))) > 0


def _is_near(name: str, quantity: Quantity) -> bool:
    """Whether `name` is a documented one with words added, or with one slip of the keys."""
    words = _words(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name))
    stem = _Name.of(name).stem.replace("_", "")
    for spelling in filter(None, quantity.spellings):
        known, letters = spelling.split("_"), spelling.replace("_", "")
        distinctive = len(letters) >= _DISTINCTIVE_LETTERS
        if len(known[0]) == 1:  # `z_cm` is near `z`, but `bs_z` is something else.
            near = words[:1] == known[:1]
        else:
            near = bool(re.fullmatch(_QUALIFIERS + letters + _QUALIFIERS, stem))
            near |= (distinctive or quantity.required) and set(known) <= set(words)
            near |= distinctive and any(_one_slip(each, letters) for each in {stem, *words})
        if near:
            return True
    return False


def _one_slip(typed: str, meant: str) -> bool:
    """Whether one letter is added, missing, wrong, or swapped with the next."""
    same = 0
    while same < min(len(typed), len(meant)) and typed[same] == meant[same]:
        same += 1
    typed, meant = typed[same:], meant[same:]
    swapped = typed[1:2] + typed[:1] + typed[2:]
    return meant in (typed[1:], swapped) or meant[1:] in (typed, typed[1:])


def _words(name: str) -> list[str]:
    return [word for word in _PUNCTUATION.split(name.lower()) if word]


def _described(quantity: Quantity) -> str:
    others = [f"`{name}`" for name in quantity.also if name]
    return f"`{quantity.name}`" + (f" (or {', '.join(others)})" if others else "")


def _listed(names: Sequence[str]) -> str:
    text = ", ".join(name or "(unnamed)" for name in names) or "none"
    return text if len(text) <= 300 else f"{text[:300]}…"


def _several(quantity: Quantity, names: Sequence[str], kind: str) -> InputError:
    return InputError(
        f"It has several {kind}s that could be `{quantity.name}`: {_listed(names)}. "
        "Keep one, and remove or rename the others."
    )
