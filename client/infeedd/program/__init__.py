"""Runs the program `infeedd` as a child of this process."""
