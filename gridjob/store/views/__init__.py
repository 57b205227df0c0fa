"""The views that planners query, each declared once. Every upgrade replaces them in place."""
