# Nothing here is for Python: the module registers kernels, or serves other Cython modules.
