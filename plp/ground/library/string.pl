% ProbLog's names for text predicates. Their results are atoms.
:- module(string, [concat/2, join/3, str2lst/2, lst2str/2, str2int/2]).

concat(Parts, Atom) :- join('', Parts, Atom).
join(Separator, Parts, Atom) :-
    findall(Text, (member(Part, Parts), format(atom(Text), '~w', [Part])), Texts),
    atomic_list_concat(Texts, Separator, Atom).
str2lst(Text, Characters) :- atom_chars(Text, Characters).
lst2str(Characters, Atom) :- atomic_list_concat(Characters, Atom).
str2int(Text, Integer) :- atom_number(Text, Integer), integer(Integer).
