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

% These stand in for the built-ins of the same names where a list is lazy (planning/lists.py).
'$length'(Xs, N) :- count(Xs, 0, N).
count([], N, N).
count([_|Xs], A, N) :- B is A + 1, count(Xs, B, N).

'$sumlist'(Xs, Sum) :- add(Xs, 0, Sum).
'$sum_list'(Xs, Sum) :- add(Xs, 0, Sum).
add([], Sum, Sum).
add([X|Xs], A, Sum) :- B is A + X, add(Xs, B, Sum).

'$max_list'(Xs, Max) :- best(Xs, max, none, Max).
'$min_list'(Xs, Min) :- best(Xs, min, none, Min).
best([], _, Best, Best) :- Best \== none.
best([X|Xs], Which, A, Best) :-
    ( A == none -> B is X ; Which == max -> B is max(A, X) ; B is min(A, X) ),
    best(Xs, Which, B, Best).

'$member'(X, [X|_]).
'$member'(X, [_|Xs]) :- '$member'(X, Xs).

'$memberchk'(X, [Y|Ys]) :- ( X = Y -> true ; '$memberchk'(X, Ys) ).

'$last'([X], X).
'$last'([_|Xs], X) :- '$last'(Xs, X).

'$max_member'(X, Xs) :- msort(Xs, Sorted), reverse(Sorted, [X|_]).
'$min_member'(X, Xs) :- msort(Xs, [X|_]).

% On the empty list, the built-in only checks the index.
'$nth0'(I, Xs, X) :- \+ nth0(I, [], _), ( var(I) -> each(Xs, 0, I, X) ; nth(Xs, 0, I, X) ).
'$nth1'(I, Xs, X) :- \+ nth1(I, [], _), ( var(I) -> each(Xs, 1, I, X) ; nth(Xs, 1, I, X) ).
each([X|_], I, I, X).
each([_|Xs], Here, I, X) :- Next is Here + 1, each(Xs, Next, I, X).
nth([X|_], I, I, X).
nth([_|Xs], Here, I, X) :- Here < I, Next is Here + 1, nth(Xs, Next, I, X).

% The usual way to say that an item is not on a list, which planning/history.py looks for.
'$absent'(_, []).
'$absent'(X, [Y|Ys]) :- X \= Y, '$absent'(X, Ys).
