% Clauses numbered in an extra first argument: each world uses the lowest number that succeeds.
:- module(cut, [cut/1, cut/2]).

cut(Goal) :- cut(Goal, _).

cut(Goal, Used) :-
    Goal =.. [Name|Args],
    Numbered =.. [Name, Number|Args],
    findall(Number, clause(Numbered, _), Found),
    sort(Found, Numbers),
    control:cut(Goal, Numbers, Used).
