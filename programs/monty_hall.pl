% You pick door 1. The host, who knows where the prize is, opens door 3 on a goat. Switch?
% An annotated disjunction makes at most one of its heads true.

1/3::prize(1); 1/3::prize(2); 1/3::prize(3).

0.5::opens(2); 0.5::opens(3) :- prize(1).
opens(3) :- prize(2).
opens(2) :- prize(3).

wins(stay) :- prize(1).
wins(switch) :- prize(Door), Door \= 1, \+opens(Door).

evidence(opens(3)).
query(wins(_)).

% Answers:
%   wins(stay): 0.33333333
%   wins(switch): 0.66666667
