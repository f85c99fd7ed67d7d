"""One module a file format. Each imports its library, and is imported only when it is needed."""
