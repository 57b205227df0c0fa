"""What a capable engineer would assemble from the best libraries instead of using gridjob."""
