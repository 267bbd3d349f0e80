% Why is the lawn wet? The likeliest world and the likeliest causes differ.
%   plp mpe garden.pl -k 2 --full
%   plp map garden.pl
%   plp explain garden.pl -q wet
%   plp sample garden.pl -n 5 --seed 1

0.3::season(spring); 0.4::season(summer); 0.3::season(autumn).
0.7::rain :- season(spring).
0.1::rain :- season(summer).
0.8::rain :- season(autumn).
0.8::sprinkler :- season(summer), \+rain.
0.9::wet :- rain.
0.9::wet :- sprinkler.

evidence(wet).
query(rain).
query(sprinkler).

% Answers:
%      rain: 0.62982005
% sprinkler: 0.37017995
