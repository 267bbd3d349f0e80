% Does a message cross a network of 40 stations in which each may hear any other?
% This is far too wide to compile.
%   plp query tangle.pl --approximate

station(X) :- between(1,40,X).
0.05::hears(X,Y) :- station(X), station(Y), X \= Y.
informed(1).
informed(X) :- informed(Y), hears(X,Y).

query(informed(40)).
