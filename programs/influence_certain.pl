% A cyclic program without probabilities: a plain logic program is a special case.
% Example 4 of Cozman and Mauá (2016).

influences(a, b).
influences(b, a).
stress(b).

smokes(X) :- stress(X).
smokes(X) :- influences(Y, X), smokes(Y).

query(smokes(_)).

% Answers:
%   smokes(a): 1
%   smokes(b): 1
