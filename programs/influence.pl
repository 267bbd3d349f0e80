% Two people who influence each other. A cycle cannot start itself: without stress nobody smokes,
% although "both smoke" would satisfy the rules. Example 6 of Cozman and Mauá (2016).

0.3::influences(a, b).
0.3::influences(b, a).
0.8::stress(b).

smokes(X) :- stress(X).
smokes(X) :- influences(Y, X), smokes(Y).

query(smokes(_)).

% Answers:
%   smokes(a): 0.24
%   smokes(b): 0.8
