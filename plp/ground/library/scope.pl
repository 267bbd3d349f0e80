% More ways to prove `Scope:Goal`. These clauses join the program's own for `:`.

Scope:Goal :- nonvar(Goal), Goal = (A, B), Scope:A, Scope:B.
Scope:Goal :- nonvar(Goal), Goal = (A ; B), ( Scope:A ; Scope:B ).
Scope:Goal :- nonvar(Goal), Goal = (\+ A), \+ Scope:A.

% A list of scopes is their union.
Scopes:Goal :- nonvar(Scopes), Scopes = [Scope|Others], ( Scope:Goal ; Others:Goal ).

% A clause without a scope is in every scope.
_:Goal :- nonvar(Goal), Goal \= (_, _), Goal \= (_ ; _), Goal \= (\+ _), try_call(Goal).
