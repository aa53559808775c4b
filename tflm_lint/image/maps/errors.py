"""Why a map cannot be used."""


class MapError(Exception):
    """The message gives the cause."""


class TruncatedMapError(MapError):
    """The map was cut short."""

    def __init__(self, missing: str) -> None:
        super().__init__(f"truncated linker map: it ends before {missing}")
