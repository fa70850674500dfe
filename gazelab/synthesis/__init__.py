"""Generators of 1000 Hz gaze, identity encoders and their scores."""
