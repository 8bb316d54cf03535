"""The predictor and its derivatives, on plain arrays. ``docs/architecture.md`` has the glossary."""
