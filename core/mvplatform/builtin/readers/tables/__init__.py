"""Tables, one for each view. Every table is read into Arrow."""
