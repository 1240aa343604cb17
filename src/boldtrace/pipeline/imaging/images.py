"""Reading and writing NIfTI images, a volume at a time."""

import io
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from operator import call
from pathlib import Path
from threading import Lock
from typing import Any, Literal

import numpy as np
from isal import isal_zlib
from nibabel.affines import voxel_sizes
from nibabel.nifti1 import Nifti1Header
from nibabel.orientations import apply_orientation, inv_ornt_aff, io_orientation
from numpy.typing import DTypeLike

from ..arrays import Array
from ..compute.threads import parallel_map
from ..errors import InputError
from ..outputs import atomic
from .headers import Header, open_image, read_header, reading

SpaceCode = Literal["aligned", "mni"]
"""NIfTI's word for an image's world. Viewers offer their atlases only for "mni"."""

_GZIP_START = b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff"
_FRAMES_AT_ONCE = 48


@dataclass(frozen=True)
class Volume:
    """Voxels [x, y, z], and the matrix from their indices to world millimetres."""

    data: Array
    affine: Array

    @property
    def voxel_sizes(self) -> Array:
        return voxel_sizes(self.affine)


def canonical(volume: Volume) -> Volume:
    """The same image with its axes flipped and swapped to lie nearest right, anterior, superior."""
    turn = io_orientation(volume.affine)
    return Volume(
        np.ascontiguousarray(apply_orientation(volume.data, turn)),
        volume.affine @ inv_ornt_aff(turn, volume.data.shape[:3]),
    )


def read_frames(header: Header, places: Array | None = None) -> Iterator[Array]:
    """Each volume in turn, as float32 [x, y, z] with the header's scaling applied.

    With `places`, only the voxels at those positions in a stored volume.
    """
    for stored in _stored_frames(header):
        yield _decode(header, stored if places is None else stored.ravel("F").take(places))


def visit_frames(header: Header, visit: Callable[[int, Array], None], threads: int = 1) -> None:
    """Call `visit` with each index and volume, in any order. Threads take turns at the file."""
    source, turn = enumerate(_stored_frames(header)), Lock()

    def work(_: int) -> None:
        while True:
            with turn:
                if (item := next(source, None)) is None:
                    return
            visit(item[0], _decode(header, item[1]))

    parallel_map(work, range(threads), threads)


def _stored_frames(header: Header) -> Iterator[Array]:
    with reading(header.path), open_image(header.path) as file:
        file.seek(header.offset)
        for _ in range(header.volumes):
            stored = np.frombuffer(file.read(header.volume_bytes), header.dtype)
            yield stored.reshape(header.shape, order="F")
        file.read(1)  # Reaching the end verifies the gzip checksum.


def _decode(header: Header, stored: Array) -> Array:
    with np.errstate(over="ignore", invalid="ignore"):
        frame = stored.astype(np.float32)
        if (header.slope, header.intercept) != (1, 0):
            frame *= header.slope
            frame += header.intercept
    return frame


def read_volume(path: Path, keep_nan: bool = False) -> Volume:
    """Read a 3D image as float32. NaN and infinity become zero unless `keep_nan`."""
    header = read_header(path)
    if header.volumes > 1:
        raise InputError(
            f"The image has {header.volumes} volumes where one is expected.",
            "Store each as its own file.",
            path,
        )
    (frame,) = read_frames(header)
    if not keep_nan:
        frame[~np.isfinite(frame)] = 0
    return Volume(np.ascontiguousarray(frame), header.affine)


def write_volume(
    path: Path, volume: Volume, space: SpaceCode = "aligned", intent: str = "none"
) -> None:
    """Write an image in its own data type; booleans as bytes, and 64 bits as 32.

    `intent` is NIfTI's word for what the values are, such as "z score".
    """
    narrower = {"bool": "uint8", "float64": "float32", "int64": "int32", "float16": "float32"}
    data = volume.data.astype(narrower.get(volume.data.dtype.name, volume.data.dtype), copy=False)
    header = _new_header(data.shape, data.dtype, volume.affine, space)
    header.set_intent(intent)
    _write(path, header, lambda _: data.tobytes(order="F"), 1, threads=1)


def write_vectors(path: Path, vectors: Array, affine: Array) -> None:
    """Write a field [component, x, y, z] on the template's grid as a float32 image of vectors."""
    header = _new_header((*vectors.shape[1:], 1, len(vectors)), np.float32, affine, "mni")
    header.set_intent("vector")
    header.set_xyzt_units("mm")
    stored = vectors.astype(np.float32, copy=False)
    _write(path, header, lambda index: stored[index].tobytes(order="F"), len(stored), threads=1)


def write_frames(
    path: Path,
    frame: Callable[[int], Array],
    count: int,
    affine: Array,
    repetition_time: float,
    step: float | None = None,
    threads: int = 1,
    space: SpaceCode = "aligned",
) -> None:
    """Write `frame(0)`, `frame(1)`, ... as a 4D image without holding them all.

    Values are stored as float32, or as int16 in units of `step`. Frames that are int16 already
    are taken to be in those units. Fortran-ordered frames are written fastest.
    """
    dtype = np.float32 if step is None else np.int16
    header = _new_header((*frame(0).shape, count), dtype, affine, space)
    header["pixdim"][4] = repetition_time
    header.set_slope_inter(step or 1, 0)

    def encode(index: int) -> bytes:
        values = frame(index)
        if step is not None and values.dtype != np.int16:
            values = quantise(values, step)
        return values.astype(dtype, copy=False).tobytes(order="F")

    _write(path, header, encode, count, threads)


def quantise(values: Array, step: float) -> Array:
    """The nearest int16 multiples of `step`."""
    scaled = values * np.float32(1 / step)
    return np.rint(scaled, out=scaled).clip(-32768, 32767, out=scaled).astype(np.int16)


def _new_header(
    shape: tuple[int, ...], dtype: DTypeLike, affine: Array, space: SpaceCode
) -> Nifti1Header:
    header = Nifti1Header()
    header.set_data_shape(shape)
    header.set_data_dtype(dtype)
    header.set_sform(affine, space)
    header.set_qform(affine, space)
    header.set_xyzt_units("mm", "sec")
    return header


def _write(
    path: Path, header: Nifti1Header, piece: Callable[[int], bytes], count: int, threads: int
) -> None:
    """Write the header and the pieces; under a .gz name, as one stream deflated piece by piece.

    The container is written here so that the same image always gives the same bytes, by which
    later steps know that it is unchanged. `isal.igzip_threaded` is no faster, and gave other bytes
    for 1 in 2,000 inputs made to provoke it; nibabel takes 5 times the CPU time
    (`benchmarks/preprocess.py handwritten`).
    """
    start = io.BytesIO()
    header.write_to(start)
    compressed = path.suffix == ".gz"

    def pack(index: int) -> tuple[bytes, int, int]:
        plain = piece(index) if index else start.getvalue() + piece(0)
        if not compressed:
            return plain, 0, 0
        return _deflate(plain, last=index == count - 1), isal_zlib.crc32(plain), len(plain)

    checksum = length = 0

    def store(pieces: list[tuple[bytes, int, int]]) -> None:
        nonlocal checksum, length
        for packed, crc, size in pieces:
            file.write(packed)
            checksum, length = isal_zlib.crc32_combine(checksum, crc, size), length + size

    with atomic(path) as temporary, temporary.open("wb") as file:
        if compressed:
            file.write(_GZIP_START)
        ready: list[Any] = []
        for first in range(0, count, _FRAMES_AT_ONCE):
            batch = range(first, min(first + _FRAMES_AT_ONCE, count))
            # One thread stores the last batch while the others begin on this one.
            jobs: list[Any] = [partial(store, ready), *(partial(pack, index) for index in batch)]
            _, *ready = parallel_map(call, jobs, threads)
        store(ready)
        if compressed:
            file.write(struct.pack("<II", checksum, length % 2**32))


def _deflate(plain: bytes, last: bool) -> bytes:
    # ISA-L's first step on a long input depends on its own address in memory, so the same data
    # could give other bytes. A short first block avoids that step.
    deflater, view = isal_zlib.compressobj(1, wbits=-15), memoryview(plain)
    parts = [deflater.compress(view[:8]), deflater.flush(isal_zlib.Z_SYNC_FLUSH)]
    ending = isal_zlib.Z_FINISH if last else isal_zlib.Z_FULL_FLUSH
    return b"".join([*parts, deflater.compress(view[8:]), deflater.flush(ending)])
