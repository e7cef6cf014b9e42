"""The triggers that the built-in sensors and operators defer to."""
