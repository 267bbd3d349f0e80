% Two causes of one effect. Seeing the effect makes both likelier.

0.3::rain.
0.5::sprinkler.
0.9::wet :- rain.
0.8::wet :- sprinkler.

evidence(wet).
query(rain).
query(sprinkler).

% Answers:
%   rain: 0.50177936
%   sprinkler: 0.75978648
