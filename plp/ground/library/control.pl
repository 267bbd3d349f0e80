% Ordered alternatives, decided in each world.
:- module(control, [on_fail/2, cut/2, cut/3]).

on_fail(Goal, _) :- call(Goal).
on_fail(Goal, Otherwise) :- \+ call(Goal), call(Otherwise).

% Uses the first of the numbers that succeeds as an extra first argument of the goal.
cut(Goal, Numbers) :- cut(Goal, Numbers, _).

cut(Goal, [First|Others], Used) :-
    Goal =.. [Name|Args],
    Numbered =.. [Name, First|Args],
    ( call(Numbered) *-> Used = First ; cut(Goal, Others, Used) ).
