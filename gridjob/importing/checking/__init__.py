"""`gridjob check`: what in the inputs would mislead a forecast."""
