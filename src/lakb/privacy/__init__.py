"""What a student may ask for: to be forgotten, or to see all that is held on them."""
