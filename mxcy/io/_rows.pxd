from mxcy._core.platform cimport Index

cdef struct Row:
    Index first  # Its first entry. Rows may have gaps between their entries.
    Index count
    double label


cdef class Rows:
    cdef Row* rows
    cdef Index* columns
    cdef char* values
    cdef Index row_count
    cdef Index entry_count  # Gaps included.
    cdef Index itemsize
    cdef readonly object dtype

    cdef int make_room(self, Index rows, Index entries) except -1
