"""The stores that join the processes of an MPI job."""
