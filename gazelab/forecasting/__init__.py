"""Forecasting where a walker's head will be: windows, splits, models and scores."""
