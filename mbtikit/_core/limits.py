"""Sizes far above real use, past which input is refused before it can exhaust memory."""

MOST_POSTS_PER_USER = 1_000_000
MOST_CHARACTERS_PER_USER = 100_000_000
MOST_COLUMNS = 16_384  # as in a spreadsheet
MOST_BYTES_PER_FILE = 4 * 2**30
# Text compresses about fourfold, so a file that grows far more is caught long before the limit.
_MOST_GROWTH, _BYTES_ALWAYS_ALLOWED = 200, 256 * 2**20
#: What a row, and a value as a Python object, take besides text. They count towards a file's size.
BYTES_PER_ROW, BYTES_PER_VALUE = 128, 16


def check_user_size(user: str, size: int, most: int, unit: str) -> None:
    if size > most:
        raise ValueError(
            f"{user} has {size:,} {unit}, and the limit for one user is {most:,}. Check that "
            "several users were not joined, or keep some of the posts."
        )


def too_long_for_one_user(place: str) -> ValueError:
    most = f"{MOST_CHARACTERS_PER_USER:,} characters"
    return ValueError(f"{place} passes the limit for one user, {most}.")


def most_unpacked_bytes(packed_bytes: int) -> int:
    return max(_MOST_GROWTH * packed_bytes, _BYTES_ALWAYS_ALLOWED)


def check_unpacked_size(source: object, unpacked_bytes: int, packed_bytes: int) -> None:
    most = min(most_unpacked_bytes(packed_bytes), MOST_BYTES_PER_FILE)
    if unpacked_bytes > most:
        raise ValueError(
            f"{source} holds more than {most:,} bytes, the limit for a file of its size. If it is "
            "sound, unpack it and split it into smaller files."
        )
