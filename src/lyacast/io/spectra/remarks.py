"""What a file's comments say, in words, about its wavelengths' medium and the Milky Way's dust."""

import re
from collections.abc import Iterable

from lyacast.errors import InputError, Refusal

_MEDIUM = r"(air|vac(?:uum|uo)?)\b(?![ -]?(?:mass|temp|pres|glow|humid))"
_WAVELENGTHS = r"wave ?lengths?|waves?|wav|wl|lambda|λ|medium"
# The words, besides the medium, of which a plain statement is made.
_PLAIN_WORDS = re.compile(
    rf"{_WAVELENGTHS}|all|the|are|is|in|and|given|observed|obs|frame|scale|type|standard|(helio|bary)centric|"
    r"å|aa?|ang(stroms?)?|nm|um|microns?|units?|col(umns?)?|flux|err(or)?|sigma|em|meta|main"
)
_DENIED_MEDIUM = re.compile(rf"\b(?:not|rather than|instead of) (?:in )?{_MEDIUM}")
_NEGATION = re.compile(
    r"\b(?:not?|never|without|before|should|must|needs?|to be)\b|\bun(?:corr|dered|conv)|n't"
)
# "from air to vacuum" or "air2vac", and "vacuum, converted from air"; each with the medium that is left.
_CONVERSIONS = (
    re.compile(
        rf"(?:\bair|\bvac|conver|transform|correct|shift).*?(?:to|2|->|→)[ -]?(?:the |standard )?{_MEDIUM}"
    ),
    re.compile(r"\b(vac)(?:uum)? (?:correction|conversion)"),
    re.compile(rf"\b{_MEDIUM}.*\bfrom (?:the |standard )?(?:air|vac)"),
)
_DUST = r"\bde-? ?red|\bunred\b|galactic|milky|\bmw\b|foreground|reddening|\be\(?b[-− ]?v"
_REMOVED = re.compile(r"\bde-? ?red|\bunred\b|correct|applied|removed")
OTHER_DUST = re.compile(r"(?i)atmos|air ?mass|telluric|host|intrinsic|internal|smc")
_LONGEST_CLAUSE = 300


def stated_air(remarks: Iterable[str]) -> bool | None:
    """Whether the wavelengths are in air; None if the remarks do not say.

    Only a plain statement or a conversion makes them so. Any other mention of air wavelengths raises
    InputError, unless one of those settles it.
    """
    converted, stated, mentioned = set(), set(), set()
    for clause in _clauses(remarks, "air|vac"):
        if (air := _converted_to_air(clause)) is not None:
            converted.add(air)
            continue
        media = {medium != "air" for medium in _DENIED_MEDIUM.findall(clause)}
        rest = _DENIED_MEDIUM.sub("", clause)
        media |= {medium == "air" for medium in re.findall(rf"\b{_MEDIUM}", rest)}
        if all(map(_PLAIN_WORDS.fullmatch, re.findall(r"[^\W\d]+", re.sub(rf"\b{_MEDIUM}", "", rest)))):
            stated |= media
        elif re.search(rf"\b(?:{_WAVELENGTHS})\b", clause):
            mentioned |= media
    if len(verdicts := converted or stated) == 1:
        return verdicts.pop()
    if verdicts or True in mentioned:
        raise InputError(
            "The file leaves it in doubt whether its wavelengths are in air or in vacuum. "
            "Say `air=True` or `air=False`.",
            Refusal.AMBIGUOUS,
        )
    return False if mentioned else None


def conversions(remarks: Iterable[str]) -> list[str]:
    """Those that speak of converting between air and vacuum."""
    return [clause for clause in _clauses(remarks, "air|vac") if _converted_to_air(clause) is not None]


def says_dereddened(remarks: Iterable[str], *, has_ebv: bool = False) -> bool:
    """Whether the flux is said to be corrected for the Milky Way's dust already.

    Plain "extinction" is usually the atmosphere's, unless the file `has_ebv`.
    """
    clauses = _clauses(remarks, f"{_DUST}|extinct|dust" if has_ebv else _DUST)
    return any(
        _REMOVED.search(each) and not (_NEGATION.search(each) or OTHER_DUST.search(each)) for each in clauses
    )


def _clauses(remarks: Iterable[str], about: str) -> list[str]:
    clauses = re.split(
        r";|\. |\n|\((?=originally|formerly|was\b)", "\n".join(remarks).lower().replace("_", " ")
    )
    return [clause[:_LONGEST_CLAUSE] for clause in clauses if re.search(about, clause)]


def _converted_to_air(clause: str) -> bool | None:
    """The medium that a clause leaves the wavelengths in, if it speaks of a conversion, made or not."""
    found = next(filter(None, (pattern.search(clause) for pattern in _CONVERSIONS)), None)
    if found is None or re.search("needed|necessary|required", clause):
        return None
    return (found[1] == "air") != bool(_NEGATION.search(clause))
