% The first die, given that three dice add up to at least 16: lists and arithmetic.

1/6::die(D,1); 1/6::die(D,2); 1/6::die(D,3); 1/6::die(D,4); 1/6::die(D,5); 1/6::die(D,6).

total([], 0).
total([D|Dice], Total) :- total(Dice, Rest), die(D, Pips), Total is Rest + Pips.

high :- total([red, green, blue], Total), Total >= 16.

evidence(high).
query(die(red, Pips)) :- between(4, 6, Pips).

% Answers:
%   die(red,4): 0.1
%   die(red,5): 0.3
%   die(red,6): 0.6
