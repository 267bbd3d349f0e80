% Calls a goal for each item of a list. The goal may be uncertain. Loaded when first needed.
:- module(apply, [
    maplist/2, maplist/3, maplist/4, maplist/5, foldl/4, foldl/5, foldl/6, foldl/7,
    scanl/4, scanl/5, scanl/6, scanl/7, include/3, exclude/3, partition/4, partition/5,
    convlist/3
]).

maplist(_, []).
maplist(G, [A|As]) :-
    call(G, A), maplist(G, As).

maplist(_, [], []).
maplist(G, [A|As], [B|Bs]) :-
    call(G, A, B), maplist(G, As, Bs).

maplist(_, [], [], []).
maplist(G, [A|As], [B|Bs], [C|Cs]) :-
    call(G, A, B, C), maplist(G, As, Bs, Cs).

maplist(_, [], [], [], []).
maplist(G, [A|As], [B|Bs], [C|Cs], [D|Ds]) :-
    call(G, A, B, C, D), maplist(G, As, Bs, Cs, Ds).

foldl(_, [], V, V).
foldl(G, [A|As], V0, V) :-
    call(G, A, V0, V1), foldl(G, As, V1, V).

foldl(_, [], [], V, V).
foldl(G, [A|As], [B|Bs], V0, V) :-
    call(G, A, B, V0, V1), foldl(G, As, Bs, V1, V).

foldl(_, [], [], [], V, V).
foldl(G, [A|As], [B|Bs], [C|Cs], V0, V) :-
    call(G, A, B, C, V0, V1), foldl(G, As, Bs, Cs, V1, V).

foldl(_, [], [], [], [], V, V).
foldl(G, [A|As], [B|Bs], [C|Cs], [D|Ds], V0, V) :-
    call(G, A, B, C, D, V0, V1), foldl(G, As, Bs, Cs, Ds, V1, V).

% As in ProbLog, the results leave out the start value.
scanl(_, [], _, []).
scanl(G, [A|As], V0, [V|Vs]) :-
    call(G, A, V0, V), scanl(G, As, V, Vs).

scanl(_, [], [], _, []).
scanl(G, [A|As], [B|Bs], V0, [V|Vs]) :-
    call(G, A, B, V0, V), scanl(G, As, Bs, V, Vs).

scanl(_, [], [], [], _, []).
scanl(G, [A|As], [B|Bs], [C|Cs], V0, [V|Vs]) :-
    call(G, A, B, C, V0, V), scanl(G, As, Bs, Cs, V, Vs).

scanl(_, [], [], [], [], _, []).
scanl(G, [A|As], [B|Bs], [C|Cs], [D|Ds], V0, [V|Vs]) :-
    call(G, A, B, C, D, V0, V), scanl(G, As, Bs, Cs, Ds, V, Vs).

include(_, [], []).
include(G, [X|Xs], Kept) :- ( call(G, X) -> Kept = [X|More] ; Kept = More ), include(G, Xs, More).

exclude(_, [], []).
exclude(G, [X|Xs], Kept) :- ( call(G, X) -> Kept = More ; Kept = [X|More] ), exclude(G, Xs, More).

partition(_, [], [], []).
partition(G, [X|Xs], Yes, No) :-
    (   call(G, X) -> Yes = [X|MoreYes], No = MoreNo
    ;   Yes = MoreYes, No = [X|MoreNo]
    ),
    partition(G, Xs, MoreYes, MoreNo).

% The goal puts each item before (<), at (=) or after (>) some pivot.
partition(_, [], [], [], []).
partition(G, [X|Xs], Less, Equal, Greater) :-
    call(G, X, Order),
    place(Order, X, Less-Equal-Greater, MoreLess-MoreEqual-MoreGreater),
    partition(G, Xs, MoreLess, MoreEqual, MoreGreater).

place(<, X, [X|L]-E-G, L-E-G).
place(=, X, L-[X|E]-G, L-E-G).
place(>, X, L-E-[X|G], L-E-G).

convlist(_, [], []).
convlist(G, [X|Xs], Ys) :-
    ( call(G, X, Y) *-> Ys = [Y|More] ; Ys = More ),
    convlist(G, Xs, More).
