"""Files that can be read a piece at a time."""

from pathlib import Path

from tensorwell.errors import translated
from tensorwell.files import StrPath
from tensorwell_schemas.contents import Contents, read_contents


class LocalFile:
    def __init__(self, path: StrPath) -> None:
        self.path = Path(path)
        self.size = self.path.stat().st_size

    def read(self, offset: int, length: int) -> bytes:
        with self.path.open("rb") as file:
            file.seek(offset)
            return file.read(length)

    def contents(self) -> Contents:
        with translated(self.path):
            return read_contents(self.read, self.size)
