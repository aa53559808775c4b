"""Reads an ELF section of build attributes.

pyelftools refuses a tag that it does not know, though the tag's number gives its form.
"""

from collections.abc import Callable

from tflm_lint.core.cursor import Cursor, MalformedError

_TAG_FILE = 1


def read_tags(
    content: bytes, little_endian: bool, vendor: str, form_of: Callable[[int], str]
) -> dict[int, int | str]:
    """The vendor's attributes for the whole file; none if the section is corrupt.

    A tag's form has an "n" for each number that follows it, and a "t" for each text.
    """
    section = Cursor(content, little_endian)
    tags: dict[int, int | str] = {}
    try:
        section.skip(1)  # the format's version
        while True:
            end = section.position + section.integer(4)
            if section.text() == vendor and section.integer(1) == _TAG_FILE:
                break
            section.position = max(end, section.position)
        end = section.position - 1 + section.integer(4)
        while section.position < end:
            for part in form_of(tag := section.uleb128()):
                tags[tag] = section.text() if part == "t" else section.uleb128()
    except MalformedError:
        return {}
    return tags
