% What is behind a fever and sneezing? The numbers are invented. To see it as a Bayesian network:
%   plp export bn clinic.pl --marginals -o clinic.svg

0.4::season(winter); 0.35::season(spring); 0.25::season(summer).
0.6::vaccinated.

0.25::flu :- season(winter), \+vaccinated.     0.02::flu.
0.3::cold :- \+season(summer).                 0.05::cold.
0.3::allergy :- season(spring).                0.15::allergy :- season(summer).

0.9::fever :- flu.        0.1::fever :- cold.
0.8::cough :- flu.        0.6::cough :- cold.
0.7::sneezing :- cold.    0.9::sneezing :- allergy.

evidence(fever). evidence(sneezing).
query(flu). query(cold). query(allergy). query(cough).

% Answers:
%   allergy: 0.18521719
%   cold: 0.9462294
%   cough: 0.73068951
%   flu: 0.42856869
