"""The details of the steps that gridjob.pipeline puts in order."""
