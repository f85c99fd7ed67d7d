"""Folders of CSV, TSV and Parquet tables, one a view. Every table is read into Arrow."""
