"""Binding a formula to rows, and replaying it on new ones."""
