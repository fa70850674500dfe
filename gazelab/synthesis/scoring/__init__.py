"""The four levels of the EyeMakeYou paper's evaluation, with the controls that keep it from flattering a model."""
