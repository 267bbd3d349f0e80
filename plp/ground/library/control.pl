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

% Stands in for at_least/2 inside a recursion, where the instances cannot be collected first.
% The instances are taken in standard order, and Last is the Kth.
'$in_order'(K, Voter, Goal, Last) :-
    ( K =:= 1 -> true ; J is K - 1, '$in_order'(J, Voter, Goal, Before) ),
    copy_term(Voter-Goal, Last-Vote),
    call(Vote),
    ( K =:= 1 -> true ; Before @< Last ).
