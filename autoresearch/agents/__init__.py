"""Assignment -> an edited copy, and a reply that describes it."""
