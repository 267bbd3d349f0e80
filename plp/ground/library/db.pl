% csv_load/2, parquet_load/2 and sqlite_load/1 are built in: see builtins/files.py.
:- module(db, []).
