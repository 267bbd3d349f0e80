% How often do machines wear out, and how good is the noise as a sign of it?
%   plp learn machines.pl machines.csv
% The examples are simulated, and most of them leave out whether the machine was worn.

t(_)::worn(M) :- machine(M).
t(_)::noisy(M) :- worn(M).
0.05::noisy(M) :- machine(M).
t(_,M)::stops(M) :- worn(M).

machine(lathe).
machine(press).
