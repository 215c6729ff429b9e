"""Open a file as one or more streams of bytes, through compression, archives and workbooks.

Everything is told by its first bytes, never by its name. Archive members are read in place: none is
written to disk under its own name.
"""

import codecs
import io
import lzma
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import IO, Any, cast

from isal import igzip, isal_zlib

from relkit.model import limits
from relkit.model.errors import InputError

HEAD_BYTES = 1 << 16
_DAMAGE = (
    EOFError,
    OSError,
    zlib.error,
    isal_zlib.error,
    lzma.LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
)
_DECODER_MEMORY = 1 << 28


class Budget:
    """How much one file on disk may expand to, over all its layers and members."""

    def __init__(self, size: int) -> None:
        self.bytes = limits.EXPANSION_ALLOWANCE_BYTES + limits.EXPANSION_RATIO * size
        self.members = limits.ARCHIVE_MEMBERS
        self.damage: str | None = None  # why a layer ended early

    def spend(self, count: int) -> None:
        self.bytes -= count
        if self.bytes < 0:
            raise InputError(
                f"It expands to more than {limits.EXPANSION_RATIO} times its size, like a decompression bomb.",
                "If it is a real log, unpack it and ingest the result.",
            )


class Stream:
    """Bytes that can be peeked at. Damage ends the stream and is remembered, so all before it is kept."""

    def __init__(self, read: Callable[[int], bytes], budget: Budget, file: IO[bytes] | None = None) -> None:
        self._read, self._ahead, self._ended = read, b"", False
        self.budget = budget
        self.file = file  # set when the stream is a plain file, which can seek

    def _pull(self, size: int) -> bytes:
        if self._ended:
            return b""
        try:
            data = self._read(size)
        except _DAMAGE as error:
            self.budget.damage = self.budget.damage or str(error) or type(error).__name__
            data = b""
        self._ended = not data
        self.budget.spend(len(data))
        return data

    def peek(self, size: int) -> bytes:
        while len(self._ahead) < size and (data := self._pull(size - len(self._ahead))):
            self._ahead += data
        return self._ahead[:size]

    def read(self, size: int = HEAD_BYTES) -> bytes:
        """Up to `size` bytes; fewer only at the end."""
        parts = [self._ahead] if self._ahead else []
        have = len(self._ahead)
        while have < size and (data := self._pull(size - have)):
            parts.append(data)
            have += len(data)
        joined = b"".join(parts)
        self._ahead = joined[size:]
        return joined[:size]

    def seek(self, offset: int) -> None:
        assert self.file
        self.file.seek(offset)
        self._ahead, self._ended = b"", False


@dataclass(frozen=True)
class Member:
    path: str
    relative: str  # the part of the path below the ingested folder
    modified: float
    stream: Stream
    problem: str | None = None  # why it cannot be opened

    def inside(self, name: str, read: Callable[[int], bytes], modified: float) -> "Member":
        budget = self.stream.budget
        budget.members -= 1
        if budget.members < 0:
            raise InputError(f"It holds more than {limits.ARCHIVE_MEMBERS:,} files.", "Split the archive.")
        name = name.encode("utf-8", "backslashreplace").decode().removeprefix("./").lstrip("/")
        return Member(f"{self.path}!/{name}", name, modified or self.modified, Stream(read, budget))


def members(member: Member, depth: int = 0) -> Iterator[Member]:
    """The plain contents of a file. Each must be read before the next is asked for."""
    stream = member.stream
    head = stream.peek(512)
    decompress = _decompressor(head)
    is_zip, is_tar = head.startswith(b"PK\x03\x04"), head[257:262] == b"ustar"
    if not (decompress or is_zip or is_tar):
        yield replace(member, stream=_as_utf8(stream, head))
        return
    if depth >= 2 * limits.ARCHIVE_NESTING:  # a tar.gz is two layers
        raise InputError(
            f"It nests archives more than {limits.ARCHIVE_NESTING} deep.", "Unpack the outer ones first."
        )
    if decompress:
        inner: Iterator[Member] = iter([replace(member, stream=Stream(decompress(stream), stream.budget))])
    else:
        inner = _zip_members(member) if is_zip else _tar_members(member)
    try:
        for each in inner:
            yield from [each] if each.problem else members(each, depth + 1)
    except (*_DAMAGE, NotImplementedError, ValueError) as error:
        yield replace(member, problem=f"The archive is damaged ({error}). Copy it again.")


def _decompressor(head: bytes) -> Callable[[Any], Callable[[int], bytes]] | None:
    if head.startswith(b"\x1f\x8b"):
        return _gzip
    if head.startswith(b"BZh") and head[4:10] in (b"1AY&SY", b"\x17rE8P\x90"):
        import bz2

        return lambda stream: bz2.BZ2File(stream).read1
    if head.startswith(b"\xfd7zXZ\x00"):
        return lambda stream: lzma.LZMAFile(stream).read1
    if head.startswith(b"\x28\xb5\x2f\xfd") or head[1:4] == b"\x2a\x4d\x18":
        return _zstandard
    return None


def _gzip(stream: Stream) -> Callable[[int], bytes]:
    # Not a gzip file object: that drops what it has decoded when it meets a cut end.
    state = isal_zlib.decompressobj(31)
    pending = b""

    def read(size: int) -> bytes:
        nonlocal state, pending
        while True:
            if state.eof:
                pending = (state.unused_data + stream.read(2)).lstrip(b"\0")
                if not pending:
                    return b""
                state = isal_zlib.decompressobj(31)
            pending = pending or stream.read(igzip.READ_BUFFER_SIZE // 4)
            at_end = not pending
            data = state.decompress(pending, size)
            pending = state.unconsumed_tail
            if data:
                return data
            if at_end and not state.eof:
                raise EOFError("the compressed data is cut short")

    return read


def _zstandard(stream: Any) -> Callable[[int], bytes]:
    import zstandard

    decompressor = zstandard.ZstdDecompressor(max_window_size=_DECODER_MEMORY)
    reader = decompressor.stream_reader(stream, read_across_frames=True)

    def read(size: int) -> bytes:
        try:
            return reader.read1(size)
        except zstandard.ZstdError as error:
            raise OSError(str(error)) from error

    return read


def _tar_members(member: Member) -> Iterator[Member]:
    stream = member.stream
    if stream.file:
        stream.seek(0)  # seeking steps over checkpoint weights instead of reading them
    with tarfile.open(fileobj=stream.file, mode="r:") if stream.file else _tar_stream(stream) as archive:
        while entry := archive.next():
            if entry.isreg() and (content := archive.extractfile(entry)):
                yield member.inside(entry.name, cast(io.BufferedReader, content).read1, entry.mtime)


def _tar_stream(stream: Any) -> tarfile.TarFile:
    return tarfile.open(fileobj=stream, mode="r|")


def _zip_members(member: Member) -> Iterator[Member]:
    with tempfile.TemporaryFile() as spool:
        file = member.stream.file or spool
        if file is spool:
            shutil.copyfileobj(member.stream, spool)
        with zipfile.ZipFile(file) as archive:
            names = archive.namelist()
            if "xl/workbook.xml" in names:
                from relkit.readers.workbooks import sheets

                for name, text in sheets(archive, file):
                    yield member.inside(name, io.BytesIO(text).read, 0)
            elif any(name.endswith(("data.pkl", ".npy")) for name in names[:50]):
                yield replace(member, problem="model weights")
            else:
                yield from _zip_entries(member, archive)


def _zip_entries(member: Member, archive: zipfile.ZipFile) -> Iterator[Member]:
    for entry in archive.infolist():
        if entry.is_dir() or entry.filename.startswith("__MACOSX/"):
            continue
        modified = 0.0
        with suppress(ValueError):
            modified = datetime(*entry.date_time, tzinfo=UTC).timestamp()
        if entry.flag_bits & 1:
            locked = member.inside(entry.filename, io.BytesIO().read, modified)
            yield replace(locked, problem="It is encrypted. Unpack it first.")
            continue
        with archive.open(entry) as content:
            yield member.inside(entry.filename, cast(zipfile.ZipExtFile, content).read1, modified)


def _as_utf8(stream: Stream, head: bytes) -> Stream:
    encoding = _wide_encoding(head)
    if not encoding:
        return stream
    decoder = codecs.getincrementaldecoder(encoding)("replace")

    def read(size: int) -> bytes:
        while data := stream.read(max(size, 4)):
            if text := decoder.decode(data):
                return text.encode()
        return b""

    return Stream(read, stream.budget)


def _wide_encoding(head: bytes) -> str | None:
    if head.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    even, odd = head[0:64:2], head[1:64:2]
    for text, zeros, encoding in ((even, odd, "utf-16-le"), (odd, even, "utf-16-be")):
        if len(zeros) > 8 and zeros.count(0) > 0.9 * len(zeros) and 0 not in text:
            return encoding
    return None
