% What to take on a picnic, and where to go.
%   plp decide picnic.pl
%   plp decide picnic.pl -e cloudy

?::go(beach); ?::go(forest).
?::umbrella.

0.3::cloudy.
0.7::rain :- cloudy.
0.05::rain :- \+cloudy.
soaked :- rain, \+umbrella, go(beach).
0.5::soaked :- rain, \+umbrella, go(forest).
swim :- go(beach), \+rain.

utility(soaked, -20).
utility(swim, 12).
utility(go(forest), 5).
utility(umbrella, -6).
