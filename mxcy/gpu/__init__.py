"""The place of the GPU back end. Kernels are found by device, and none is registered for one yet."""
