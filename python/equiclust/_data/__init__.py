"""Frames and arrays to the matrices that the core borrows."""
