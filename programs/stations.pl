% Power stations along a line. A storm makes shocks likelier, and a failure may spread to the next
% station. The numbers are invented. Try `plp count stations.pl 'failed(_)'` and `plp utility`.

station(S) :- between(1, 5, S).
near(S, T) :- station(S), station(T), 1 is abs(S - T).

0.1::storm.
0.3::failed(S) :- station(S), storm.
0.02::failed(S) :- station(S), \+storm.
0.25::failed(S) :- near(S, T), failed(T).

utility(failed(S), -100) :- station(S).

query(storm).
