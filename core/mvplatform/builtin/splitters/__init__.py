"""Ways to divide the rows into training, validation and test rows."""
