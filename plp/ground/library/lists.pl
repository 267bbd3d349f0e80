% Loaded when first needed. The list predicates not defined here are in builtins/lists.py.
:- module(lists, [
    append/2, prefix/2, select/3, select/4, selectchk/3, selectchk/4, nextto/3, delete/3,
    nth0/4, nth1/4, proper_length/2, same_length/2, permutation/2, is_set/1, intersection/3,
    union/3, subset/2, subtract/3, pairs_keys_values/3, pairs_keys/2, pairs_values/2, zip/3,
    unzip/3, make_list/3, sub_list/5, groupby/2, enum_groups/3, enum_groups/4, select_uniform/4,
    select_weighted/4, sample_uniform1/3, predsort/3
]).

append([], []).
append([List|Lists], All) :- append(List, Rest, All), append(Lists, Rest).

prefix(Front, List) :- append(Front, _, List).

select(X, [X|Xs], Xs).
select(X, [Y|Xs], [Y|Ys]) :- select(X, Xs, Ys).

select(X, [X|Xs], Y, [Y|Xs]).
select(X, [Z|Xs], Y, [Z|Ys]) :- select(X, Xs, Y, Ys).

selectchk(X, List, Rest) :- once(select(X, List, Found)), Rest = Found.
selectchk(X, Xs, Y, Ys) :- once(select(X, Xs, Y, Ys)).

nextto(X, Y, [X,Y|_]).
nextto(X, Y, [_|Xs]) :- nextto(X, Y, Xs).

delete([], _, []).
delete([X|Xs], Unwanted, [X|Ys]) :- X \= Unwanted, delete(Xs, Unwanted, Ys).
delete([X|Xs], Unwanted, Ys) :- \+ X \= Unwanted, delete(Xs, Unwanted, Ys).

nth0(I, List, X, Rest) :- nth(0, I, List, X, Rest).
nth1(I, List, X, Rest) :- nth(1, I, List, X, Rest).

nth(I, I, [X|Xs], X, Xs).
nth(Here, I, [Y|Xs], X, [Y|Ys]) :- Here \== I, Next is Here + 1, nth(Next, I, Xs, X, Ys).

proper_length(List, Length) :- is_list(List), length(List, Length).

same_length([], []).
same_length([_|Xs], [_|Ys]) :- same_length(Xs, Ys).

permutation(Xs, Ys) :- ( is_list(Xs) -> true ; same_length(Xs, Ys) ), arrangement(Xs, Ys).

arrangement([], []).
arrangement([X|Xs], [Y|Ys]) :- select(Y, [X|Xs], Rest), arrangement(Rest, Ys).

% A merge sort by `call(Compare, Order, X, Y)`, which keeps one of the items that compare as `=`.
predsort(_, [], []).
predsort(_, [X], [X]).
predsort(Compare, [X,Y|Zs], Sorted) :-
    length([X,Y|Zs], Length), Half is Length // 2, halves(Half, [X,Y|Zs], Front, Back),
    predsort(Compare, Front, Left), predsort(Compare, Back, Right),
    merge(Left, Right, Compare, Sorted).

halves(0, Back, [], Back).
halves(N, [X|Xs], [X|Front], Back) :- N > 0, M is N - 1, halves(M, Xs, Front, Back).

merge([], Ys, _, Ys).
merge([X|Xs], [], _, [X|Xs]).
merge([X|Xs], [Y|Ys], Compare, Zs) :-
    call(Compare, Order, X, Y),
    (   Order = (<) -> merge(Xs, [Y|Ys], Compare, Rest), Zs = [X|Rest]
    ;   Order = (>) -> merge([X|Xs], Ys, Compare, Rest), Zs = [Y|Rest]
    ;   Order = (=), merge([X|Xs], Ys, Compare, Zs)
    ).

is_set(List) :- is_list(List), list_to_set(List, Set), Set == List.

intersection([], _, []).
intersection([X|Xs], Ys, [X|Zs]) :- memberchk(X, Ys), intersection(Xs, Ys, Zs).
intersection([X|Xs], Ys, Zs) :- \+ memberchk(X, Ys), intersection(Xs, Ys, Zs).

subtract([], _, []).
subtract([X|Xs], Ys, Zs) :- memberchk(X, Ys), subtract(Xs, Ys, Zs).
subtract([X|Xs], Ys, [X|Zs]) :- \+ memberchk(X, Ys), subtract(Xs, Ys, Zs).

union(Xs, Ys, Zs) :- subtract(Xs, Ys, New), append(New, Ys, Zs).

subset([], _).
subset([X|Xs], Ys) :- memberchk(X, Ys), subset(Xs, Ys).

pairs_keys_values([], [], []).
pairs_keys_values([K-V|Pairs], [K|Ks], [V|Vs]) :- pairs_keys_values(Pairs, Ks, Vs).

pairs_keys(Pairs, Keys) :- pairs_keys_values(Pairs, Keys, _).
pairs_values(Pairs, Values) :- pairs_keys_values(Pairs, _, Values).

zip([], [], []).
zip([X|Xs], [Y|Ys], [(X,Y)|Pairs]) :- zip(Xs, Ys, Pairs).

unzip(Pairs, Xs, Ys) :- zip(Xs, Ys, Pairs).

make_list(Length, X, List) :- findall(X, between(1, Length, _), List).

sub_list(List, Before, Length, After, Part) :-
    append(Front, Rest, List), length(Front, Before),
    append(Part, Back, Rest), length(Part, Length), length(Back, After).

% Each key, in order of first appearance, with its values.
enum_groups(Pairs, Key, Values) :-
    findall(K, (member(Pair, Pairs), key_value(Pair, K, _)), Keys), list_to_set(Keys, Distinct),
    member(Key, Distinct),
    findall(V, (member(Pair, Pairs), key_value(Pair, Key, V)), Values).
enum_groups(Keys, All, Key, Values) :- zip(Keys, All, Pairs), enum_groups(Pairs, Key, Values).

key_value((Key,Value), Key, Value).
key_value(Key-Value, Key, Value).
key_value([Key|Value], Key, Value).

groupby(Pairs, Groups) :- findall([Key,Values], enum_groups(Pairs, Key, Values), Groups).

select_uniform(Id, Xs, X, Rest) :-
    equal_weights(Xs, Weights), select_weighted(Id, Weights, Xs, X, Rest).

equal_weights(Xs, Weights) :-
    length(Xs, Length), Length > 0, Weight is 1 / Length, make_list(Length, Weight, Weights).

select_weighted(Id, Pairs, X, Rest) :-
    zip(Weights, Xs, Pairs), select_weighted(Id, Weights, Xs, X, Rest).

% What is picked is a position, so lists of one length share the pick.
sample_uniform1(Id, Xs, X) :-
    length(Xs, Length), numlist(1, Length, Positions), Items =.. [items|Xs],
    select_uniform(position(Id), Positions, Position, '$unused'), arg(Position, Items, X).
