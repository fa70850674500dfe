"""Head-worn recordings: readers, video, calibration, checks, statistics and a street simulator."""
