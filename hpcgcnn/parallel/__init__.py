"""The only importer of mpi4py."""
