"""Trains and evaluates a model. Only this needs LightGBM."""
