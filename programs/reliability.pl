% Which towns still have power when lines fail independently? Probabilities can come from data.

line(plant, north, 0.9).   line(plant, south, 0.8).   line(north, south, 0.7).
line(north, harbour, 0.6). line(south, harbour, 0.9). line(harbour, island, 0.5).

P::works(X, Y) :- line(X, Y, P).

connected(X, Y) :- works(X, Y) ; works(Y, X).

powered(plant).
powered(Y) :- powered(X), connected(X, Y).

query(powered(_)).

% Answers:
%   powered(harbour): 0.91992
%   powered(island): 0.45996
%   powered(north): 0.96896
%   powered(plant): 1
%   powered(south): 0.95516
