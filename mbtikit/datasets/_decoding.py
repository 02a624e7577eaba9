"""Bytes to text."""

from __future__ import annotations

import charset_normalizer


def decode(content: bytes, source: object) -> str:
    match = charset_normalizer.from_bytes(
        content, cp_isolation=["utf_8", "utf_16", "cp1252"]
    ).best()
    if match is None:
        raise ValueError(f"{source} is not UTF-8, UTF-16 or Windows-1252 text. Save it as UTF-8.")
    return str(match)
