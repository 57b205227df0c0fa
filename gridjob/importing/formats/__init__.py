"""The formats of file that are read. Each gives a Sheet."""
