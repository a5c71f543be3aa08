"""From labelled data and keywords to arrays and numbers, and back."""
