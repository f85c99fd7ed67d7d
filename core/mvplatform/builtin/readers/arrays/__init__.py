"""Files of named arrays: .mat and .npz."""
