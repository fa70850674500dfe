"""Gaze files and folders. `file.read_gaze` picks a format; each format gives `Samples`, which become a Gaze."""
