"""The modules that `hpcgcnn export` writes, each with placeholders for a model. They import NumPy alone."""
