"""Measure a model against labelled photographs."""
