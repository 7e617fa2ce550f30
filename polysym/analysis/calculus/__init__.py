"""Derivatives and integrals of a model's terms, for curves, surfaces and their equations."""
