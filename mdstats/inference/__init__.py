"""What a fit supports: tests, intervals, predictions and effects."""
