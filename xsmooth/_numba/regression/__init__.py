"""Local regression on further terms beside the polynomial."""
