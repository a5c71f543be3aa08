"""What each method computes from one block, and how its result is labelled."""
