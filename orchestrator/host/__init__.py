"""Starts the worker program, hands it jobs and answers its channel."""
