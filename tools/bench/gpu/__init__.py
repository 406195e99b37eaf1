"""Checks that a GPU gives the CPU's bits, and times it beside PyTorch.

`tools/dev gpu-kit FOLDER` packs this package with qcc, and `python FOLDER` runs it.
"""
