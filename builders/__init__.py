"""Annotations in, datasets out; and finding a built dataset and its photos."""
