"""Whose file is it? Files share a student only under a layout that the instructor names, or that every file fits."""

import re
import unicodedata
from collections import Counter

from shiftlab.course._checks import ASSIGNMENTS

# name_[LATE_]user_upload_file or [LATE_]anon_user_upload_file, where the file is a notebook or a ZIP
_CANVAS = re.compile(r"(?:^|/)(?:LATE_)?([^\d/]+?)_(?:LATE_)?([1-9]\d*)_([1-9]\d*)_[^/]*\.(?:ipynb|zip)", re.I)
_MOODLE = re.compile(r"([^/]+?)_+assignsubmission_")  # Name_participant_assignsubmission_file_, a folder or a prefix
_DATE = re.compile(r"(?:20)?[2-9]\d[01]\d[0-3]\d(?:[0-2]\d[0-5]\d(?:[0-5]\d)?)?")
_EXTENSION = re.compile(r"\.ipynb.*|\.zip$", re.I)
_COPY = re.compile(r"^copy of | ?\(\d{1,2}\)|[ _-]+copy ?\d{0,2}\b", re.I)
_COUNTER = re.compile(r"(?:\(|-|copy ?)(\d{1,2})\)?(?=\.|$)", re.I)
_TITLE = re.compile("|".join(re.escape(a.name).replace(r"\-", "[ _-]") + r"(?:-\d\d?$)?" for a in ASSIGNMENTS), re.I)
_NO_NAME = re.compile(
    r"(?:my[ _-]?)?(?:assignment|homework|hw|notebook|solution|submission|untitled)s?[ _-]?\d{0,2}", re.I
)


def version(path: str, layout: str) -> tuple[int, int]:
    """Greater for the later of a student's files: Canvas's number of the upload, then a counter such as `(2)`."""
    upload = _CANVAS.search(path) if layout == "canvas" else None
    return int(upload[3]) if upload else 0, max(map(int, _COUNTER.findall(path.rpartition("/")[2])), default=0)


def _bare(part: str) -> str:
    """A file's or folder's name without what says nothing of the student."""
    rest = _TITLE.sub("", _COPY.sub("", _EXTENSION.sub("", part))).strip(" _-")
    return "" if _NO_NAME.fullmatch(rest) else rest


def _places(paths: list[str]) -> dict[str, tuple[str, str]]:
    """The bare names of each file's folder and of the file, less any folder around them all that leaves a name."""
    parts = {path: [*filter(None, map(_bare, path.split("/")[:-1])), _bare(path.split("/")[-1])] for path in paths}
    while len({own[0] for own in parts.values()}) == 1 and all(any(own[1:]) for own in parts.values()):
        parts = {path: own[1:] for path, own in parts.items()}
    return {path: ("/".join(own[:-1]), own[-1]) for path, own in parts.items()}


def _student(path: str, folder: str, name: str, layout: str) -> str:
    """Empty if the file does not fit the layout."""
    if layout == "canvas":
        return f"{found[1]}_{found[2]}" if (found := _CANVAS.search(path)) else ""
    if layout == "moodle":
        return found[1] if (found := _MOODLE.search(path)) else ""
    return folder if layout == "folders" else f"{folder}/{name}".strip("/")


def _is_canvas(paths: list[str]) -> bool:
    """`hw_10_20231001_ada.ipynb` has the form too. In Canvas's names the first part varies, and no number is a date."""
    found = [match for path in paths if (match := _CANVAS.search(path))]
    names, users = {match[1] for match in found}, {match[2] for match in found}
    dated = all(_DATE.fullmatch(m[3]) or re.fullmatch(r"20\d\d_1[012]", f"{m[2]}_{m[3]}") for m in found)
    named = names == {"anon"} or (len(names) > 1 and len({match.group(1, 2) for match in found}) == len(users))
    return len(found) == len(paths) and named and not dated


def recognise(files: dict[str, str]) -> str:
    """The layout that all of `files` fit, if any. Folders are students' unless one holds work under two names."""
    if all(map(_MOODLE.search, files)):
        return "moodle"
    if _is_canvas(list(files)):
        return "canvas"
    places = {place for path, place in _places(list(files)).items() if files[path]}
    folders = {folder for folder, _ in places}
    return "folders" if all(folders) and len(places) == len(folders) > 1 else ""


def students(files: dict[str, str], layout: str) -> dict[str, str]:
    """The student of each path in `files`, which gives each one's assignment. With no layout, no file has a rival."""
    names = {path: _student(path, *place, layout) for path, place in _places(list(files)).items()}
    names = {path: unicodedata.normalize("NFC", name or _EXTENSION.sub("", path)) for path, name in names.items()}
    spelling = {name.casefold(): name for name in names.values()}
    claims = Counter((name.casefold(), files[path]) for path, name in names.items())
    return {
        path: spelling[name.casefold()] if layout or claims[name.casefold(), files[path]] == 1 else path
        for path, name in names.items()
    }
