"""What spectrum files call their columns and header cards. Redshifts are in `io/redshift_columns.py`.

Patterns match a name in lower case and without punctuation.
"""

_WAVE = r"(?:wavelengths?|wavelen|wavel|waves?|a?wav|wvl|wl|lambda|lamb?|λ|spectralaxis|disp(?:ersion)?|w)"
_FRAME = r"(?:obs(?:erved)?|vac(?:uum)?|air|rest(?:frame)?|rf|opt)"
_DENSITY = r"(?:fluxf?|f)(?:lam(?:bda)?|nu|λ|ν)"
_FLUX = rf"(?:{_DENSITY}|flux(?:density)?|spec(?:trum)?|sci|data|fl|fx|f|counts|intensity|signal)"
_KIND = r"(?:obs(?:erved)?|opt|cal|cgs|reduced|dered(?:dened)?|rest(?:frame)?)"
_NORMALISED = r"(?:norm(?:ali[sz]ed)?|n)"
_ERROR = r"(?:err(?:ors?|s)?|sig(?:ma)?|σ|unc(?:ert(?:ainty)?)?|noise|std(?:dev)?|stdev|er|e)"
_CONTINUUM = r"(?:co(?:nt(?:i|inuum)?)?)"
_PIXEL = r"(?:pix(?:els?)?)"
FREQUENCY = "freq(?:uency)?|nu|ν|energy|wavenumber"

# Within a role, an earlier pattern wins.
ROLE_PATTERNS = {
    "wavelength": (
        rf"(?:obs(?:erved)?|vac(?:uum)?)*{_WAVE}(?:obs(?:erved)?|vac(?:uum)?)*",
        rf"(?:log|log10|ln)?{_FRAME}*{_WAVE}{_FRAME}*",
        FREQUENCY,
    ),
    "flux": (
        "flux",
        _FLUX,
        f"{_KIND}{_FLUX}|{_FLUX}{_KIND}",
        f"{_NORMALISED}{_FLUX}(?:spectrum)?|{_FLUX}{_NORMALISED}",
    ),
    "ivar": (rf"{_FLUX}?(?:ivar|inv?var|inv(?:erse)?variance|1var){_FLUX}?",),
    "error": (
        rf"{_FLUX}?{_ERROR}|{_ERROR}{_FLUX}|d{_FLUX}|{_FLUX}?(?:stat{_ERROR}|{_ERROR}stat)|1sigma",
        "rms",
    ),
    "variance": (rf"{_FLUX}?(?:var|variance){_FLUX}?|stat",),
    "continuum": (f"{_FLUX}?{_CONTINUUM}(?:{_FLUX}|fit|model|bywhich.*)?",),
    "good": (f"(?:is)?(?:gpm|good|valid|use|usable|ok|keep){_PIXEL}?(?:mask)?",),
    "bad": (f"(?:is)?(?:bpm|bad|masked|flagged|rejected){_PIXEL}?(?:mask)?|dq|qual(?:ity)?|andmask",),
    "mask": ("mask|flags?", f"(?:{_PIXEL}|{_FLUX}|bit|quality|dq|mask|telluric)(?:mask|flags?|bits)"),
}
# Flux units that a name implies, by a pattern that is found in it.
IMPLIED_UNITS = {"f(lux)?(nu|ν)(?!m)": "fnu", "f(lux)?(lam|λ)": "flambda", "^counts$": "counts"}
# Names that may be a noise, though no pattern above takes them.
LIKE_NOISE = "err|sig(?!nal)|unc|noise|var|^weights?$"
RELATIVE_NOISE = "^rel|rel$|frac|percent|pct|^s2?nr?$"
# The same for a mask. SDSS's and LAMOST's OR masks are far too strict to use.
LIKE_MASK = "(?<!^or)mask|flag|^status$|reject|clip"
ID_NAMES = ("targetid", "sourceid", "objid", "objectid", "object", "name", "target", "id")
# In a quasar's own file, an E(B−V) is the Milky Way's.
_MILKY_WAY = "(?:sfd(?:98)?|sf(?:11)?|mw|gal(?:actic)?|fg|foreground)"
GALACTIC_EBV = f"{_MILKY_WAY}?(?:ebv|ebmv|ebminusv){_MILKY_WAY}?"
# The end of an HDU's name that tells the arms or chips of one spectrum apart.
ARM = "(?:^|[-_ ])(?:b|r|z|blue|red|uvb?|vis|nir)$"

# A column whose values tell them apart within one table.
PIECE_NAMES = ("arm", "order", "chip", "camera", "segment", "grating", "detector")
# The endings of a flux image's name, and of its noise image's with the role that each shows.
FLUX_ENDINGS = ("", "flux", "sci")
NOISE_ENDINGS = dict.fromkeys(("err", "error", "sig", "sigma"), "error") | {"var": "variance", "ivar": "ivar"}

# Header cards, and the comments and metadata that stand for them, by what they state.
CARD_PATTERNS = {
    "object": "object|targname|target|srcname",
    "resolution": "specres|rp",
    "flux unit": "bunit|fluxunits?",
    "medium": "air(or)?vac|vac(or)?air|wave(type|med|ref|frame)|medium",
    "axis": r"ctype1|tctyp\d+",
    "in vacuum": "vacuum|air(2|to)vac",
    "in air": "air|vac(2|to)air",
    "ebv": GALACTIC_EBV,
    "av": f"av{_MILKY_WAY}|{_MILKY_WAY}av",
    # IRAF's deredden writes the first.
    "dereddened": "dered(den|dend|dened)?|unred|(dust|ebv|mw|galext)(corr?|corrected|applied)|galext",
    # These may also be about the atmosphere.
    "extinction corrected": "(ext|extinction|red)(corr?|corrected|applied)",
}
# How astropy, ESO and others state an image's kind of noise: the cards, and the role for each value.
NOISE_CARDS = ("UTYPE", "ERRTYPE", "HDUCLAS3", "BTYPE")
NOISE_CARD_VALUES = {
    "error": "stddev(?:uncertainty)?|rmse|sigma",
    "variance": "var(?:iance)?(?:uncertainty)?|mse",
    "ivar": "inv(?:erse)?var(?:iance)?|ivar|invmse",
}
