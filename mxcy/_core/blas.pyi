# Everything here is for other Cython modules: see blas.pxd.
