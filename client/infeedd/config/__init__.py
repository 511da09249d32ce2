"""Turns a description that is written in Python into what the YAML file would say."""
