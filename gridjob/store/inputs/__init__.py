"""Reading the inputs, from our tables or from wherever the settings say they are."""
