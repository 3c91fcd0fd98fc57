"""A film, (time, y, x), saved as each format's own library saves it; and read back by hpcgcnn."""

from fractions import Fraction

import av
import h5py
import netCDF4
import numpy as np
import tifffile
from PIL import Image
from scipy.io import savemat

from hpcgcnn.io.films.opening import open_film
from hpcgcnn.settings.deck import deck_of


def opened(path, **settings):
    return open_film(deck_of("identify", path=path, **settings).data)


def frames(path, **settings):
    (recording,) = opened(path, **settings).recordings
    return recording.read(range(len(recording)))


def hdf5(path, film, **options):
    with h5py.File(path, "w") as file:
        file.create_dataset("run/u", data=film, **options)


def netcdf(path, film, kind="NETCDF4", dimensions=("time", "y", "x"), attributes=(), **options):
    with netCDF4.Dataset(path, "w", format=kind) as file:
        file.title = "A film"
        for name, size in zip(dimensions[-film.ndim :], film.shape, strict=True):
            file.createDimension(name, None if name == "time" else size)
        endian = "big" if film.dtype.byteorder == ">" and kind == "NETCDF4" else "native"
        dtype = film.dtype if endian == "big" else film.dtype.newbyteorder("=")
        variable = file.createVariable("u", dtype, dimensions[-film.ndim :], endian=endian, **options)
        variable[:] = film
        variable.setncatts(dict(attributes))


def matlab(path, film, **options):
    savemat(path, {"u": film.transpose(1, 2, 0), "t": np.arange(len(film))}, **options)


def matlab_73(path, film):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, array in {"u": film.transpose(1, 2, 0), "t": np.arange(len(film))[None]}.items():
            stored = (
                np.rec.fromarrays([array.real, array.imag], names="real,imag") if array.dtype.kind == "c" else array
            )
            file.create_dataset(name, data=stored.T).attrs["MATLAB_class"] = np.bytes_("double")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")


def tiff(path, film, **options):
    byteorder = ">" if film.dtype.byteorder == ">" else "<"
    tifffile.imwrite(path, film, **{"photometric": "minisblack", "byteorder": byteorder} | options)


def appended_tiff(path, film):
    for frame in film:
        tifffile.imwrite(path, frame, append=True)


def animation(path, film, **options):
    first, *others = map(Image.fromarray, film)
    first.save(path, save_all=True, append_images=others, **options)


def video(path, film, codec="ffv1", pixels="gray", times=None, options=None, **container):
    with av.open(str(path), "w", options=container) as file:
        stream = file.add_stream(codec, rate=30, options=options)
        context = stream.codec_context
        context.height, context.width, context.pix_fmt = *film.shape[1:3], pixels
        given = "rgb24" if film.ndim == 4 else "gray" if film.dtype == np.uint8 else "gray16le"
        for time, values in zip(times or range(len(film)), film, strict=True):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(values), given)
            frame.pts, frame.time_base = time, Fraction(1, 30)
            file.mux(stream.encode(frame))
        file.mux(stream.encode())


def picture(path, frame):
    Image.fromarray(frame).save(path)


def folder(suffix, save):
    def write(path, film):
        path.mkdir()
        for time, frame in enumerate(film):
            save(path / f"shot{time + 1}{suffix}", frame)

    return write


def coloured(film, channels=3):
    """Grey, as a colour picture holds it. A fourth channel is an alpha that varies."""
    return np.stack([film, film, film, film[::-1]][:channels], -1)
