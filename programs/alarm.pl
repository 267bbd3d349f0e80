% A burglar alarm that earthquakes set off too, and two neighbours who call when it rings.
% Example 1 of Cozman and Mauá (2016).

0.7::burglary.
0.2::earthquake.
0.9::a.  % the alarm's chance of ringing for both causes,
0.8::b.  % for a burglary alone,
0.1::c.  % and for an earthquake alone

neighbor(1).
neighbor(2).

alarm :- burglary, earthquake, a.
alarm :- burglary, not earthquake, b.
alarm :- not burglary, earthquake, c.
calls(X) :- alarm, neighbor(X).

query(burglary).
query(calls(_)).

% Answers:
%   burglary: 0.7
%   calls(1): 0.58
%   calls(2): 0.58
