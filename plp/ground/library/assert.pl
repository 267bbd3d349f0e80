% assertz/1, asserta/1, retract/1 and retractall/1 are built in: see builtins/database.py.
:- module(assert, []).
