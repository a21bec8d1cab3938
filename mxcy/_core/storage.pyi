# Everything here is for other Cython modules: see storage.pxd.
