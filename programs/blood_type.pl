% Blood types in a family. Everyone has one allele from each parent, and passes on one of the two.

0.28::allele(P, Side, a); 0.06::allele(P, Side, b); 0.66::allele(P, Side, o) :-
    founder(P), side(Side).
0.5::passes(Child, Side, mother); 0.5::passes(Child, Side, father) :- parent(Child, Side, _).
allele(Child, Side, A) :- parent(Child, Side, P), passes(Child, Side, From), allele(P, From, A).

blood(P, Type) :- allele(P, mother, A), allele(P, father, B), shows(A, B, Type).

side(mother). side(father).
shows(A, A, A).
shows(A, o, A) :- A \= o.
shows(o, A, A) :- A \= o.
shows(a, b, ab). shows(b, a, ab).

founder(mary). founder(john).
parent(ann, mother, mary). parent(ann, father, john).
parent(tom, mother, mary). parent(tom, father, john).

evidence(blood(mary, a)).
evidence(blood(ann, b)).
query(blood(tom, _)).

% Answers:
%   blood(tom,a): 0.305
%   blood(tom,ab): 0.265
%   blood(tom,b): 0.265
%   blood(tom,o): 0.165
