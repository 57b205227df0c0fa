"""`gridjob init`: proposing settings for a utility's files or tables."""
