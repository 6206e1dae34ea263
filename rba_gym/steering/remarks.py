"""What a user can say about one attribute."""

from collections.abc import Mapping, Sequence

from rba_gym.attributes.targets import check_name

GRADES = {
    "much less": -3,
    "less": -2,
    "a bit less": -1,
    "ok": 0,
    "a bit more": 1,
    "more": 2,
    "much more": 3,
}
"""The sign is the direction. A plain remark, ±2, says nothing about the distance."""
REMARKS = {grade: remark for remark, grade in GRADES.items()}
_SYNONYMS = {
    **dict.fromkeys(("okay", "fine", "good", "same"), "ok"),
    **{
        f"{degree} {way}": f"{usual} {way}"
        for way in ("more", "less")
        for usual, degrees in {"a bit": ("a little", "slightly"), "much": ("a lot", "far")}.items()
        for degree in degrees
    },
}


def checked_remarks(attributes: Sequence[str], remarks: Mapping[str, str]) -> dict[str, str]:
    """A copy with each remark in its usual spelling."""
    if not isinstance(remarks, Mapping) or not remarks:
        raise ValueError(f"Give remarks like {{{attributes[0]!r}: 'more'}}, not {remarks!r}.")
    checked = {}
    for name, remark in remarks.items():
        check_name(attributes, name)
        if not (usual := usual_spelling(str(remark))):
            raise ValueError(f"Unknown remark {remark!r} on {name!r}. Use one of {list(GRADES)}.")
        checked[name] = usual
    return checked


def usual_spelling(remark: str) -> str | None:
    text = " ".join(remark.lower().split())
    return text if text in GRADES else _SYNONYMS.get(text)
