% Terms stored under keys. Storing and erasing are side effects, as with assertz/1.
:- module(record, [
    recorda/2, recorda/3, recordz/2, recordz/3, recorded/2, recorded/3, erase/1, instance/2,
    current_key/1
]).
:- dynamic('$record'/3).

recorda(Key, Term) :- recorda(Key, Term, _).
recorda(Key, Term, Reference) :- seq(Reference), asserta('$record'(Key, Term, Reference)).

recordz(Key, Term) :- recordz(Key, Term, _).
recordz(Key, Term, Reference) :- seq(Reference), assertz('$record'(Key, Term, Reference)).

recorded(Key, Term) :- '$record'(Key, Term, _).
recorded(Key, Term, Reference) :- '$record'(Key, Term, Reference).

erase(Reference) :- retract('$record'(_, _, Reference)).

instance(Reference, Term) :- '$record'(_, Term, Reference).

current_key(Key) :- all(Known, '$record'(Known, _, _), Keys), member(Key, Keys).
