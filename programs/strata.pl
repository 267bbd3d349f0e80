% Three cycles, with negation between them but never inside one: a stratified program.
% The rules are example 5 of Cozman and Mauá (2016); with the two facts they are example 7.

0.5::a.
0.5::e.

b :- a, f.    f :- b, g.    g :- b.                             % nothing starts this cycle,
c :- not b.   h :- c.       i :- h.      j :- i.     c :- j.    % so this one holds,
d :- not c.   k :- d.       d :- k.                             % and so this one does not
l :- k, e.

query(b). query(c). query(d). query(j). query(l).

% Answers:
%   b: 0
%   c: 1
%   d: 0
%   j: 1
%   l: 0
