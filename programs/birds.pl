% Rules with exceptions. A negated head blocks whatever other rules conclude.

bird(tweety). bird(pingu).
penguin(pingu).
0.1::penguin(tweety).
0.2::injured(X) :- bird(X).

0.95::flies(X) :- bird(X).
\+flies(X) :- penguin(X).
0.7::\+flies(X) :- injured(X).

query(flies(tweety)).
query(flies(pingu)).

% Answers:
%   flies(pingu): 0
%   flies(tweety): 0.7353
