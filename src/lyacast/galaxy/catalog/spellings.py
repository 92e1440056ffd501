"""The usual names of our variables, of their errors and limits, and of rows that are no galaxies.

Redshifts are spelled in `io/redshift_columns.py`, since quasar catalogues share them.
Patterns match a name in lower case, without punctuation and with Greek letters spelled out.
"""

import re
from dataclasses import dataclass, replace
from functools import lru_cache

from lyacast.units import split_brackets

_GREEK = {"α": "alpha", "β": "beta", "δ": "d", "ν": "nu", "σ": "sigma"}
_LETTERS = str.maketrans(_GREEK | dict.fromkeys("*★⋆", "star") | dict.fromkeys("☉⊙", "sun"))
_LYA = "(ly(man)?a(lpha)?|h1r?121[56]a?)"
_UV = "(f?uv|1[4-7]00a?|1[45]50a?)"
_LUMINOSITY, _FLUX = "l(um(inosity)?)?", "f(lux)?"
_LINES = {
    "lum_halpha": "ha(lpha)?(656[2-5]a?)?|h1r?656[2-5]a?",
    "lum_hbeta": "hb(eta)?(486[1-3]a?)?|h1r?486[1-3]a?",
    "lum_oiii": "(oiii|o3)(500[6-8]a?)?",
    "lum_oii": "(oii|o2)(372[78]a?|372[67](37)?(29|30)a?)?",
    "lum_nii": "(nii|n2)(658[3-5]a?)?",
    "lum_lya": _LYA,
}
_WIDTH = "(r?ew|w|eqw(idth)?|equiv(alent)?width)"
_REST, _OBSERVED = "(0|rest(frame)?|rf)?", "(obs(erve[dr])?(frame)?)?"
_EAZY, _LEPHARE = "(ez|eazy)", "(lp|lephare)"
_GALACTIC = "(mw|milkyway|gal(actic)?|sfd(98)?|schlegel|schlafly|sf11|planck|f(ore)?g(round)?)"
_SIZE = "(r(e|eff|50|half|h)|size|halflightradius)"


def _ew(frame: str) -> str:
    return f"{frame}({_WIDTH}{frame}{_LYA}|{_LYA}{frame}(?!w){_WIDTH}){frame}"


def _of_cigale(quantity: str) -> list[tuple[str, str]]:
    """One of CIGALE's results, whose Bayesian estimate goes before its best fit."""
    return [(f"{estimate}{quantity}", "") for estimate in ("bayes", "best")]


def _of_lephare(quantity: str) -> list[tuple[str, str]]:
    """LePhare writes logarithms, and its median goes before its best fit."""
    return [(f"{_LEPHARE}{quantity}{estimate}", "log") for estimate in ("med(pdf)?", "(best|minchi2)")]


# variable → (pattern, unit that the name implies), best first. Two columns that match one entry are a tie.
SPELLINGS: dict[str, list[tuple[str, str]]] = {
    "distance": [("dl(um)?|lum(inosity)?dist(ance)?", "")],
    "lum_fuv": [(f"{_LUMINOSITY}(lambda)?{_UV}|{_UV}{_LUMINOSITY}", ""), (f"lnu{_UV}", "erg/s/Hz")],
    **{f"lum_{band}": [(f"lum(inosity)?{band}|l{band}(band)?|{band}lum", "")] for band in "ubi"},
    "m_uv": [(f"(abs)?m(ag)?(ab|abs)?{_UV}(ab|abs|obs)?|{_UV}(abs)?mag", "")],
    "beta": [
        (f"(beta|slope){_UV}?(obs)?|uv(beta|slope)(beta)?|betaslope", ""),
        *_of_cigale("parambetacalz94"),
    ],
    **{
        name: [
            (f"{_LUMINOSITY}({line})|({line})lum(inosity)?", ""),
            (f"{_FLUX}({line})|({line})flux", "erg/s/cm2"),
            (line, ""),
        ]
        for name, line in _LINES.items()
    },
    "uv_size": [(f"{_SIZE}{_UV}|{_UV}{_SIZE}|ruv", ""), (f"{_SIZE}(phys|circ)?", "")],
    "v95": [("v95", "")],
    "w90": [("w90", "")],
    "f_cov": [("fc(ov(er)?)?|cf|covering(frac(tion)?)?", "")],
    "mass": [
        ("(m|mass)(star(s|formed)?|stel(lar)?|formed)|(stellar|star)mass|mstarmass", ""),
        ("mass", ""),
        *_of_cigale("stellarmstar"),
        *_of_lephare("mass"),
        (f"{_EAZY}mass|massbest|formedmass", ""),
    ],
    "sfr": [
        ("sfr(ha(lpha)?|hb(eta)?)?|starformationrate", ""),
        ("sfr10(myr)?", ""),
        ("sfr(sed|tot(al)?|uv(ir)?|inst|100(myr)?)", ""),
        *_of_cigale("sfhsfr"),
        *_of_cigale("sfhsfr10myrs"),
        *_of_lephare("sfr"),
        (f"{_EAZY}sfr|sfrbest", ""),
    ],
    "ebv": [
        ("e(bv|bminusv)(neb(ular)?|gas|balmer)", ""),
        ("ebv|ebminusv", ""),
        *_of_cigale("attenuationebvlines"),
    ],
    "ebv_mw": [(f"(ebv|reddening){_GALACTIC}+|{_GALACTIC}+(ebv|reddening)|ebvg", "")],
    "o32": [("o32|o3o2|oiiioii", "")],
    "oh": [("(12)?(log(10)?)?oh(12)?", ""), ("(gas)?metallicity", "")],
    "ew_lya": [(_ew(_REST), ""), (_ew(_OBSERVED), "")],
    "ew_fuv": [("ewfuv", "")],
    "fesc_lya": [(f"fesc{_LYA}|{_LYA}fesc", "")],
    "v_red": [(f"vred|vpeakred|(dv|deltav|voff(set)?|offset){_LYA}|{_LYA}(dv|v?offset)|voff", "")],
}
# The halves of the [O II] doublet, which are summed where a table has both.
OII_DOUBLET = tuple(f"({_LUMINOSITY}|{_FLUX})?(oii|o2)37{half}a?(flux)?" for half in ("2[67]", "(29|30)"))
# Beside these columns, LePhare's own output has logarithms under the bare names SFR_MED and MASS_MED.
LEPHARE_COLUMNS = "ident|modbest|chibest|nbandused|sfrinf|sfrsup|massinf|masssup"
# The Legacy Surveys and DESI, whose tables have these columns, call the Milky Way's reddening EBV.
BESIDE_GALACTIC_EBV = "mwtransmission.*|brick(name|id|objid)|targetid|desitarget"

# These search a unit or a description as it is written, in any letter case.
SAYS_OBSERVED_FRAME = r"\bobs(\.|erve(d|r'?s?))?[ _-]*frame"
SAYS_EW = r"\bEW|equivalent.width"
SAYS_REST_FRAME = r"\brest([ _-]*frame)?\b"
SAYS_LOGARITHM = r"^\W*(the |decimal |base.10 )*log(10|_10|arithm(ic)?)?\b|\b(in|as) (a )?log(10|arithm)?\b"
SAYS_GALACTIC = r"\b(galactic|milky way|MW|foreground|SFD\d*|schlegel|schlafly|planck)\b"
SAYS_CORRECTED = r"correct|remov|subtract|intrinsic|internal"
SAYS_SIGMA = r"(?<![\d.])(\d(?:\.\d+)?)[ _$\\{-]*(?:sig|σ)"
# These search an EW's name.
IN_OBSERVED_FRAME, IN_REST_FRAME = "obs", f"rest|rew|(w|{_LYA})(0|rf)"
BEFORE_ABSORPTION = f"(?=.*{_LYA})(?=.*(ew|^w)).*(int|emit|pred|model)"

_UNIT_ENDINGS = {
    **{unit.lower(): unit for unit in ("kpc", "Mpc", "pc", "arcsec", "mag")},
    "m(sun|sol)(per)?yr1?": "Msun/yr",
    "m(sun|sol)": "Msun",
    "kms1?": "km/s",
    "ergs?s1?cm2": "erg/s/cm2",
    "ergs?s1?": "erg/s",
    "ang(strom)?": "Angstrom",
}
_CORRECTED = "(dust)?(corr?(ected)?|dered(dened)?)|int(r|rinsic)?"

_ERR = "(err(or)?s?|unc|e)"
_LOWER, _UPPER = "(l|lo|low|lower|min|minus|m|down|dn)", "(u|up|upper|hi|high|max|plus|p)"


def _either_side(word: str) -> str:
    return f"{word}@|@{word}"


def _one_sided(side: str) -> str:
    return f"@({_ERR}{side}|{side}{_ERR})|({_ERR}|d)@{side}|({_ERR}{side}|{side}{_ERR})@"


# In these, @ stands for the name of the value's column.
ERROR = f"{_either_side(_ERR)}|@(std|uncertainty)|d@"
# Not for every variable: beside a line σ is its width, and beside a mass or SFR Σ is a surface density.
SIGMA = _either_side("(sig(ma)?|sd)")
TAKES_SIGMA = ("z", "m_uv", "beta", "uv_size", "f_cov", "ebv", "o32", "oh", "ew_lya", "fesc_lya")
ERROR_PAIR = (_one_sided(_LOWER), _one_sided(_UPPER))
# Either the ends of an interval or their distances from the value.
RANGE_PAIR = (f"@({_LOWER}|[pq]?16|l68|inf)", f"@({_UPPER}|[pq]?84|u68|sup)")
LIMIT = "@(is)?(up(per)?|u)?lim(it)?(flag)?|@(is)?(ul|upperflag)|(is)?(up(per)?)?lim(it)?@|ul@"
_UPPER_LIMIT = "((up(per)?|u)?lim(it)?|ul|upper)"
LIMIT_AT_SIGMA = rf"@(is)?{_UPPER_LIMIT}?\dsig(ma)?{_UPPER_LIMIT}?"
# What the name of a limit may shorten its variable's to.
SHORT_NAMES = {"ew_lya": ("ew", "rew", "ew0"), "lum_lya": ("flux",)}
LYA_LIMIT = LIMIT.replace("@", _LYA)
# A column like this marks limits, but does not say of what.
ANY_LIMIT = "(is)?((up(per)?|u)?lim(it)?(flag)?|ul|non?detect(ed|ion)?|undetected|detected|detection)"
# Columns that may tell detections from limits. Each name may also have words from _LYA_WORDS.
_LYA_WORDS = f"{_LYA}|r?ew0?|flux|line|emission"
NAMES_LYA = f"{_LYA}|^r?ew|ew$|lae|emitter"
TRUE_IF_DETECTED = "(is|has|was)?(det(ect(ed|ion)?)?|seen|found|measured|significant)(flag)?|flagdet|has|is"
TRUE_IF_LIMIT = f"(is|flag)?({_UPPER_LIMIT}|(non?|un|not)det(ect(ed|ion)?)?|nd|cens(or(ed)?)?)(flag)?"
QUALITY = (
    "f|q|l|qf|(q(ual(ity)?)?|det(ection)?)?(flag|type|status|class)?|conf(idence)?|grade|"
    "(note|comment|remark)s?|(is)?(lae|emitter)"
)
HOLDS_LIMITS = rf"(\dsig(ma)?)?({_UPPER_LIMIT}|depth|sens(itivity)?|thresh(old)?|max|noise)s?(\dsig(ma)?)?"
SIGNAL_TO_NOISE = "s2?nr?|signaltonoise|n?sig(ma)?det|nsig(ma)?|signif(icance)?"
# How a cell, in lower case, says that nothing was detected.
NOT_DETECTED = r"(non?|un|not)[ _-]?det|(up(per)?|u)[ _.-]*lim|(lim|limit|upper|u|u\.?l\.?|n\.?d\.?|<=?|≤)$"

# The labels of rows that sum up the others. The first kind may have other words beside it: "Mean (z > 6)".
SUMMARIES = (
    *("total", "totals", "subtotal", "mean", "means", "median", "medians", "average", "averages", "avg"),
    *("stack", "stacks", "stacked", "composite", "stdev", "stddev", "deviation"),
)
BARE_SUMMARIES = (
    *("sum", "tot", "all", "overall", "combined", "summary", "count", "min", "max", "minimum", "maximum"),
    *("std", "sd", "std dev", "st dev", "sigma", "σ", "rms", "scatter", "dispersion", "variance", "mad"),
    *(
        "ave",
        "med",
        "range",
        "all galaxies",
        "all sources",
        "full sample",
        "whole sample",
        "25%",
        "50%",
        "75%",
    ),
)
# These name an id only in the first column, and where the table has no plainer one.
LOOSE_ID = "target|source|src(id)?|designation|identifier|gal|uid|number|num|nr|no|seq"
# An id like this may be shared by different galaxies, if the table has another.
SHARED_ID = "halo|host|group|parent|prog|prop|mask|slit|survey|sample|plate|tile|system"
# Ids need only differ within one value of a column like this.
ID_SCOPE = "(field|cluster|region|snap(shot)?|sim(ulation)?|box|volume|run)(id|name|num(ber)?|no)?"


@dataclass(frozen=True)
class ColumnName:
    """A column's name taken apart.

    Attributes:
        key: the name in the form that patterns match, without `unit`.
        stem: `key` without its marks of a logarithm or a dust correction.
    """

    key: str
    stem: str
    unit: str = ""
    log: bool = False
    corrected: bool = False


def normalise(name: str) -> str:
    """A name in the form that patterns match."""
    name = re.sub(r"\\(rm|mathrm|text(rm)?)(?![a-z])", "", name.strip().lower())  # LaTeX's fonts
    name = re.sub(r"\+$", "plus", re.sub(r"-$", "minus", name))
    return re.sub(r"[^a-z0-9]", "", name.translate(_LETTERS))


def without_lya(name: str) -> str:
    """`normalise`, and without the words that only say that it is about Lyα."""
    return re.sub(_LYA_WORDS, "", normalise(name))


@lru_cache(maxsize=4096)
def readings(column: str) -> tuple[ColumnName, ...]:
    """The ways to take a name apart, from the one that assumes least."""
    whole = normalise(column)
    ways = [ColumnName(whole, whole)]
    name, label = split_brackets(column)
    if label:
        ways.append(ColumnName(normalise(name), normalise(name), label))
    if found := re.fullmatch(r"(?i)(.{3,})[ _.]([pq]?50|med(ian)?)", column):  # the middle of a posterior
        ways.append(ColumnName(normalise(found[1]), normalise(found[1])))
    for ending, unit in _UNIT_ENDINGS.items():
        if found := re.fullmatch(f"(.+?){ending}", whole):
            ways.append(ColumnName(found[1], found[1], unit))
    if found := re.fullmatch(r"(.+?)1e(\d\d?)", whole):
        # Beside a line, 1e20 can only mean a flux in units of 1e-20.
        ways.append(ColumnName(found[1], found[1], f"1e{'-' if 14 <= int(found[2]) <= 23 else ''}{found[2]}"))
    for way in list(ways):
        if found := re.fullmatch(r"(?:log(?:10)?|lg|l(?=m(?:ass|star)|sfr))(.+)|(.+)log(?:10)?", way.stem):
            stem = found[1] or found[2]
            ways.append(replace(way, stem=re.sub("^m(formed)?$", "mstar", stem), log=True))
    for way in list(ways):
        if found := re.fullmatch(
            f"(?P<stem>.+?)(?:(?P<corrected>{_CORRECTED})|obs(erved)?|uncorr(ected)?)", way.stem
        ):
            ways.append(replace(way, stem=found["stem"], corrected=bool(found["corrected"])))
    return tuple(ways)
