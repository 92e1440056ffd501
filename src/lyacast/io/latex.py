"""LaTeX markup in a name or a cell, as the plain text that it prints."""

import re
import unicodedata

_SYMBOLS = {
    **{"pm": "±", "times": "×", "cdot": "×", "AA": "Å", "angstrom": "Å", "micron": "μm", "degr": "deg"},
    **{"odot": "⊙", "sun": "⊙", "star": "*", "ast": "*", "dagger": "†", "dag": "†", "ddagger": "‡"},
    **{"ddag": "‡", "S": "§", "textminus": "-", "textendash": "-", "textemdash": "---"},
    **dict.fromkeys(("lt", "le", "leq", "leqslant", "lesssim", "la", "textless"), "<"),
    **dict.fromkeys(("gt", "ge", "geq", "geqslant", "gtrsim", "ga", "textgreater"), ">"),
    **dict.fromkeys(("sim", "approx", "simeq"), "~"),
    **dict.fromkeys(("nodata", "ldots", "cdots", "dots"), "..."),
    **dict.fromkeys(("quad", "qquad", "newline"), " "),
}
# Commands that print nothing, or only their argument.
_STYLES = re.compile(
    r"(math|text)?(rm|bf|it|sf|sc|tt|cal|normal|up)|text|emph|bm|boldsymbol|boldmath|ensuremath|[mh]box|num|"
    r"underline|colhead|dcolhead|makecell|thead|shortstack|substack|left|right|ph[nsdm]|object(name)?|ion|"
    r"tiny|small|(script|footnote|normal)size|(script|display)style|centering|hfill?|relax|xspace"
)
# Commands that go with their argument.
_UNPRINTED = re.compile(
    r"\\(tablenotemark|tablefootmark|tnote|footnote(mark)?|[hv]?phantom|phm|[hv]space\*?|label|"
    r"(text|cell|row)?color)(?![a-zA-Z])(\[[^\]]*\])?(\{([^{}]|\{[^{}]*\})*\})?"
)
_COMMAND = re.compile(r"\\([a-zA-Z]+) *|\\(.)|[${}~]")
_ACCENTED = re.compile(r"""\\(["'`^~])\{?([a-zA-Z])\}?""")
_ACCENTS = dict(zip("\"'`^~", "\u0308\u0301\u0300\u0302\u0303", strict=True))
# A raised letter or sign, but for the star of M* and L*.
_MARK = r"\(?(?:[a-z]|[†‡§¶]+|\*+)\)?"
_FOOTNOTE = re.compile(rf"(?<![ML])\^{_MARK}(?:, ?{_MARK})*(?![a-zA-Z])|\^[†‡§¶]")


def plain_text(latex: str) -> str:
    r"""Text without markup or footnote marks: "$-2.1^{+0.1}_{-0.2}$\tnote{a}" is "-2.1^+0.1_-0.2"."""
    text = _UNPRINTED.sub("", latex).replace(r"\textsuperscript", "^").replace(r"\textsubscript", "_")
    text = _ACCENTED.sub(lambda found: unicodedata.normalize("NFC", found[2] + _ACCENTS[found[1]]), text)
    text = re.sub(r"\\substack\{([^{}]*)\\\\", r"^{\1}_{", text)
    text = " ".join(_COMMAND.sub(_printed, text).split())
    return _FOOTNOTE.sub("", re.sub(r"(?<![\w-])--(?=\.?\d)", "-", text)).strip()


def _printed(found: re.Match[str]) -> str:
    if (name := found[1]) is None:
        character = found[2] or ""
        return " " if found[0] == "~" or character in tuple(" ,;:\\") else character.strip("!/()")
    if name in _SYMBOLS:
        return _SYMBOLS[name]
    if _STYLES.fullmatch(name):
        return ""
    case, letter = "CAPITAL" if name[0].isupper() else "SMALL", name.upper().replace("LAMBDA", "LAMDA")
    try:
        return unicodedata.lookup(f"GREEK {case} LETTER {letter}")
    except KeyError:
        return found[0][1:]  # An author's own \Lya or \Msun, like \log, says what it prints.
