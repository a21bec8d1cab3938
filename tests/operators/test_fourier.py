import numpy as np

from tests.cases import Case, dense, table

test_fourier = table(
    Case("contrib.fft", dense(2, 3, 5), expect=lambda x: np.fft.fft(x).view(np.float64)),
    Case("contrib.ifft", dense(2, 8), expect=lambda x: np.fft.ifft(x.view(np.complex128)).real * 4),
)
