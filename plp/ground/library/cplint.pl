% What the bodies of cplint's programs may call. An LPAD section loads it.
:- module(cplint, [db/1, prob/2, prob/3, set_sw/2, msw/2, msw/3, '$msw'/3]).
:- dynamic('$set'/2).

db(Goal) :- call(Goal).

prob(Goal, P) :- subquery(Goal, P).
prob(Goal, Evidence, P) :- subquery(Goal, P, [Evidence]).

set_sw(Switch, Probabilities) :- asserta('$set'(Switch, Probabilities)).

msw(Switch, Value) :- msw(Switch, only, Value).

msw(Switch, Trial, Value) :-
    ignore(call(values(Switch, Values))),
    ignore('$set'(Switch, Probabilities)),
    '$switch'(Switch, Trial, Values, Probabilities, Value).

% A goal's first trial is the same however deep it lies, so that clauses can exclude each other.
'$msw'(Switch, Value, Place) :-
    ( Place = Outer-1 -> '$msw'(Switch, Value, Outer) ; msw(Switch, Place, Value) ).
