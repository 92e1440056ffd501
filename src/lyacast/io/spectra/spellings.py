"""What spectrum files call their columns and header cards. Redshifts are in `io/redshift_columns.py`.

Patterns match a name in lower case and without punctuation.
"""

_WAVE = r"(?:wavelengths?|wavelen|wavel|waves?|wav|wvl|wl|lambda|lamb?|λ|spectralaxis|disp(?:ersion)?|w)"
_FRAME = r"(?:obs(?:erved)?|vac(?:uum)?|air|rest(?:frame)?|rf|opt)"
_DENSITY = r"(?:fluxf?|f)(?:lam(?:bda)?|nu|λ|ν)"
_FLUX = rf"(?:{_DENSITY}|flux(?:density)?|spec(?:trum)?|sci|data|fl|fx|f|counts|intensity|signal)"
_KIND = r"(?:obs(?:erved)?|opt|cal|cgs|reduced|rest(?:frame)?)"
_NORMALISED = r"(?:norm(?:ali[sz]ed)?|n)"
_ERROR = r"(?:err(?:ors?|s)?|sig(?:ma)?|σ|unc(?:ert(?:ainty)?)?|noise|std(?:dev)?|stdev|er|e)"
_CONTINUUM = r"(?:cont(?:i|inuum)?)"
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
    "good": ("gpm|good(?:pix(?:els?)?)?|valid|use",),
    "bad": ("bpm|bad(?:pix(?:els?)?)?|masked|dq|qual(?:ity)?|andmask",),
    "mask": ("mask|flags?",),
}
# Flux units that a name implies, by a pattern that is found in it.
IMPLIED_UNITS = {"f(lux)?(nu|ν)(?!m)": "fnu", "f(lux)?(lam|λ)": "flambda", "^counts$": "counts"}
# Names that may be a noise, though no pattern above takes them.
LIKE_NOISE = "err|sig(?!nal)|unc|noise|var|^weights?$"
ID_NAMES = ("targetid", "sourceid", "objid", "objectid", "object", "name", "target", "id")
# In a quasar's own file, an E(B−V) is the Milky Way's.
_MILKY_WAY = "(?:sfd(?:98)?|mw|gal(?:actic)?|fg|foreground)"
GALACTIC_EBV = f"{_MILKY_WAY}?(?:ebv|ebminusv){_MILKY_WAY}?"
# The end of an HDU's name that tells the arms or chips of one spectrum apart.
ARM = "(?:^|[-_ ])(?:b|r|z|blue|red|uvb?|vis|nir)$"

# How astropy, ESO and others state an image's kind of noise: the cards, and the role for each value.
NOISE_CARDS = ("UTYPE", "ERRTYPE", "HDUCLAS3", "BTYPE")
NOISE_CARD_VALUES = {
    "error": "stddev(?:uncertainty)?|rmse|sigma",
    "variance": "var(?:iance)?(?:uncertainty)?|mse",
    "ivar": "inv(?:erse)?var(?:iance)?|ivar|invmse",
}
OBJECT_CARDS = ("OBJECT", "TARGNAME", "TARGET", "SRCNAME")
RESOLUTION_CARDS = ("SPEC_RES", "SPECRES", "RP")
MEDIUM_CARDS = ("AIRORVAC", "AIR_VAC", "WAVETYPE", "WAVE_MED", "MEDIUM")
# IRAF's deredden writes the first.
DEREDDENED_CARDS = ("DEREDDEN", "DERED", "DEREDDEND", "DUSTCORR", "EBVCORR", "MWCORR")
