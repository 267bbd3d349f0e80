% Smoking spreads among friends, and causes asthma. Who smokes, given who has asthma?

0.3::stress(X) :- person(X).
0.2::influences(X, Y) :- friend(X, Y).
0.4::asthma(X) :- smokes(X).

smokes(X) :- stress(X).
smokes(X) :- influences(Y, X), smokes(Y).

person(ann). person(bob). person(cat). person(dan).
knows(ann, bob). knows(bob, cat). knows(cat, ann). knows(cat, dan).
friend(X, Y) :- knows(X, Y) ; knows(Y, X).

evidence(asthma(ann)).
evidence(\+asthma(dan)).
query(smokes(_)).

% Answers:
%   smokes(ann): 1
%   smokes(bob): 0.55878227
%   smokes(cat): 0.56692803
%   smokes(dan): 0.27526027
