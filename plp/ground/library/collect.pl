% `Goal => Group/f(Args...)` calls `collect_f(Goal, Group, Args...)`.
:- module(collect, [(=>)/2, collect_list/4, collectgroup/4]).

Goal => Request :-
    ( Request = Group/Collector -> true ; Group = none, Collector = Request ),
    Collector =.. [Name|Args],
    atom_concat(collect_, Name, Predicate),
    Call =.. [Predicate, Goal, Group|Args],
    call(Call).

collect_list(Goal, Group, X, Xs) :- collectgroup(Goal, X, Group, Xs).

collectgroup(Goal, X, Group, Xs) :-
    findall((Group,X), Goal, Pairs), enum_groups(Pairs, Group, Xs).
