"""Fourier transforms, by NumPy's FFT or on a GPU by CuPy's."""

import numpy as np

from mxcy.dense.kernels.adapters import computing_type, numpy_kernel
from mxcy.ops.fourier import Fft, InverseFft


@numpy_kernel(Fft)
def fft(op: Fft, data: np.ndarray) -> np.ndarray | int:
    if not data.size:
        return 0
    spectrum = np.fft.fft(data.astype(computing_type(data.dtype), copy=False))
    return np.stack([spectrum.real, spectrum.imag], -1).reshape(*data.shape[:-1], -1)


@numpy_kernel(InverseFft)
def inverse_fft(op: InverseFft, data: np.ndarray) -> np.ndarray | int:
    if not data.size:
        return 0
    parts = data.astype(computing_type(data.dtype), copy=False)
    return np.fft.ifft(parts[..., ::2] + 1j * parts[..., 1::2], norm="forward").real
