"""What an import writes to the input tables.

Column names are the user's and may hold %, so no statement that names them takes parameters.
"""
