% A hidden Markov model: the weather of five days, from whether a colleague brought an umbrella.

0.5::weather(1, rain); 0.5::weather(1, sun).
0.7::weather(T, rain); 0.3::weather(T, sun) :- after(T, S), weather(S, rain).
0.2::weather(T, rain); 0.8::weather(T, sun) :- after(T, S), weather(S, sun).
after(T, S) :- T > 1, S is T - 1.

0.9::umbrella(T) :- weather(T, rain).
0.2::umbrella(T) :- weather(T, sun).

evidence(umbrella(1)). evidence(umbrella(2)). evidence(\+umbrella(3)). evidence(umbrella(4)).
query(weather(T, rain)) :- between(1, 5, T).

% Answers:
%   weather(1,rain): 0.87701122
%   weather(2,rain): 0.79741037
%   weather(3,rain): 0.30857853
%   weather(4,rain): 0.64779228
%   weather(5,rain): 0.52389614
