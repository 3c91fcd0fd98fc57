"""Held-out accuracy of hpcgcnn beside the tools that a user would try instead."""
