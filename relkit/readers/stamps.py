"""Read a date and time in any spelling that logs, locales and spreadsheets give it."""

import re
from datetime import datetime, timedelta, timezone
from functools import lru_cache

from relkit.model import clock, limits
from relkit.model.clock import Stamp

_MONTH_NAMES = (
    "jan ene gen ian sty янв січ ιαν oca led tammi",
    "feb fév fev lut фев лют φεβ şub úno helmi",
    "mar mär mrz maa mrt már мар бер μαρ μάρ bře",
    "apr avr abr kwi апр кві απρ nis dub ápr huhti",
    "may mai mag mei maj máj мая май тра μαΐ μάι μαϊ kvě touko",
    "jun juin giu iun cze июн чер ιουν ιούν haz čen čvn jún kesä",
    "jul juil lug iul lip июл лип ιουλ ιούλ tem čec čvc júl heinä",
    "aug aoû aou ago sie авг сер αυγ αύγ ağu srp elo",
    "sep set wrz сен вер σεπ eyl zář sze syys",
    "oct okt ott out paź окт жов οκτ eki říj loka",
    "nov noi lis ноя лис νοε νοέ kas marras",
    "dec dez déc dic des gru дек гру δεκ ara pro joulu",
)
_MONTHS = {name: number for number, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}
_ZONE_HOURS = {"utc": 0, "gmt": 0, "z": 0, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9, "kst": 9}
_ZONE_HOURS |= {
    "est": -5,
    "edt": -4,
    "mst": -7,
    "mdt": -6,
    "cdt": -5,
    "pst": -8,
    "pdt": -7,
}  # CST and IST are ambiguous

_TIME = re.compile(
    r"(?<![\d:])(?<!\d\d:\d\d[+-])(\d\d?)[:時时시] ?(\d\d)(?:[:分분] ?(\d\d)[秒초]?(?:[.,](\d+))?)?"
    r"(?:\s*([ap])\.?m\b\.?)?(?:\s*(?:utc|gmt)?([+-])(\d\d):?(\d\d)?(?![\d/-]))?",
    re.IGNORECASE,
)
_SYSLOG = re.compile(r"([A-Z][a-z]{2} [ 0-3][0-9]) ([01][0-9]|2[0-3]):([0-5][0-9]):([0-5][0-9])")
_YEAR_FIRST = re.compile(r"(\d{4})\s*[-/.年년]\s*(\d\d?)\s*[-/.月월]\s*(\d\d?)")
_YEAR_LAST = re.compile(r"(?<!\d)(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\d)")
_NUMBERED_MONTH = re.compile(r"(\d\d?)\s*[月월]")
_WORD = re.compile(r"[^\W\d_]+")
_NUMBER = re.compile(r"\d+")
_PLAIN_NUMBER = re.compile(r"\d+(?:[.,]\d+)?(?:e\+?\d\d?)?", re.IGNORECASE)
_GROUPED_NUMBER = re.compile(r"\d{1,3}([,.' \u00a0\u202f])\d{3}(?:\1\d{3}){2,}")
_SPREADSHEET_DAY_ZERO = datetime(1899, 12, 30)

EARLIEST = clock.from_datetime(datetime(limits.FIRST_YEAR, 1, 1))
LATEST = clock.from_datetime(datetime(limits.LAST_YEAR + 1, 1, 1))


def plausible(stamp: Stamp | None) -> Stamp | None:
    return stamp if stamp is not None and EARLIEST <= stamp < LATEST else None


def from_number(value: float) -> Stamp | None:
    """Epoch seconds, milliseconds, microseconds or nanoseconds, told apart by size; 0 means none."""
    if not 0 < value < 1e19:
        return None
    if value < 1e11:
        return clock.from_epoch(value)
    if value < 1e14:
        return int(value * 1000) * 8
    return int(value if value < 1e17 else value // 1000) * 8


@lru_cache(maxsize=4096)
def parse(text: str, day_first: bool = False) -> Stamp | None:
    """The stamp that a text gives, or None. `day_first` settles dates such as 03/04/2025."""
    text = text.strip()
    try:
        if text[4:5] == "-":
            try:
                return clock.from_datetime(datetime.fromisoformat(text))
            except ValueError:
                pass
        if (syslog := _SYSLOG.fullmatch(text)) and (midnight := _midnight(syslog[1])) is not None:
            return midnight + (int(syslog[2]) * 3600 + int(syslog[3]) * 60 + int(syslog[4])) * clock.SECOND
        if _GROUPED_NUMBER.fullmatch(text):
            text = re.sub(r"\D", "", text)
        if _PLAIN_NUMBER.fullmatch(text):
            return _number_stamp(text)
        return _spelled_stamp(text, day_first) if len(text) < 80 else None
    except (ValueError, OverflowError):
        return None


@lru_cache(maxsize=1024)
def _midnight(day: str) -> Stamp | None:
    """Syslog has a new stamp every second, so its date is spelt out only once a day."""
    return _spelled_stamp(f"{day} 00:00", day_first=False)


def utc_offset(text: str) -> int | None:
    """The offset in seconds that an ISO stamp states. `Z` states none: it says nothing of the site's zone."""
    if not text[:1].isdigit() or text.endswith("Z"):
        return None
    try:
        offset = datetime.fromisoformat(text).utcoffset()
    except ValueError:
        return None
    return None if offset is None else int(offset.total_seconds())


def day_first_evidence(text: str) -> bool | None:
    """True or False if a date shows its order by a part above 12, else None."""
    match = _YEAR_LAST.search(text)
    if match and max(int(match[1]), int(match[3])) > 12:
        return int(match[1]) > 12
    return None


def has_open_order(text: str) -> bool:
    """Whether a date puts day and month before the year, in an order that its punctuation does not fix."""
    match = _YEAR_LAST.search(text)
    return bool(match and match[2] != "." and not _YEAR_FIRST.search(text))


def _number_stamp(text: str) -> Stamp | None:
    value = int(text) if text.isdigit() else float(text.replace(",", "."))
    if 29_000 < value < 74_000:  # a spreadsheet's count of days
        return clock.from_datetime(_SPREADSHEET_DAY_ZERO + timedelta(seconds=round(value * 86400)))
    if len(text) == 14 and text.startswith("20") and text.isdigit():
        return clock.from_datetime(datetime.strptime(text, "%Y%m%d%H%M%S"))
    return from_number(value)


def _spelled_stamp(text: str, day_first: bool) -> Stamp | None:
    time = _TIME.search(text)
    rest = f"{text[: time.start()]} {text[time.end() :]}".lower() if time else text.lower()
    date = _date(rest, day_first)
    if not date or not (time or date[0]):
        return None
    year, month, day = date
    moment = datetime(year or clock.STAND_IN_YEAR, month, day)
    if time:
        hour = int(time[1]) % 12 + 12 * (time[5].lower() == "p") if time[5] else int(time[1])
        micro = int((time[4] or "0")[:6].ljust(6, "0"))
        # A leap second is written :60.
        moment = moment.replace(
            hour=hour, minute=int(time[2]), second=min(int(time[3] or 0), 59), microsecond=micro
        )
        zone = next((_ZONE_HOURS[word] for word in _WORD.findall(rest) if word in _ZONE_HOURS), None)
        if year and time[6]:
            offset = timedelta(hours=int(time[7]), minutes=int(time[8] or 0))
            moment = moment.replace(tzinfo=timezone(-offset if time[6] == "-" else offset))
        elif year and zone is not None:
            moment = moment.replace(tzinfo=timezone(timedelta(hours=zone)))
    return clock.from_datetime(moment) + (0 if year else clock.YEARLESS)


def _date(text: str, day_first: bool) -> tuple[int | None, int, int] | None:
    if match := _YEAR_FIRST.search(text):
        return int(match[1]), int(match[2]), int(match[3])
    if match := _YEAR_LAST.search(text):
        first, second = int(match[1]), int(match[3])
        day, month = (first, second) if day_first or match[2] == "." else (second, first)
        return _full_year(match[4]), month, day
    if match := _NUMBERED_MONTH.search(text):
        month, text = int(match[1]), text.replace(match[0], " ", 1)
    else:
        # The last month name, since a weekday comes first and `mar` is also French and Spanish Tuesday.
        months = [found for word in _WORD.findall(text) if (found := _month(word))]
        if not months:
            return None
        month = months[-1]
    numbers = _NUMBER.findall(text)
    days = [number for number in numbers if len(number) <= 2]
    years = [number for number in numbers if len(number) == 4] or days[1:]
    return (_full_year(years[0]) if years else None, month, int(days[0])) if days else None


def _month(word: str) -> int | None:
    return next((_MONTHS[word[:size]] for size in (6, 5, 4, 3) if word[:size] in _MONTHS), None)


def _full_year(digits: str) -> int:
    year = int(digits)
    return year if len(digits) == 4 else year + (2000 if year < 70 else 1900)
