% A probabilistic grammar: how likely is it to produce "fish eat fish with forks", by either parse?
% Each node of a derivation has a path as its name, and so chooses its rule independently.

1.0::rule(Node, s, [np, vp]).
0.8::rule(Node, np, [noun]); 0.2::rule(Node, np, [np, pp]).
0.7::rule(Node, vp, [verb, np]); 0.3::rule(Node, vp, [vp, pp]).
1.0::rule(Node, pp, [preposition, np]).
0.6::says(Node, noun, fish); 0.4::says(Node, noun, forks).
says(_, verb, eat).
says(_, preposition, with).

word(0, fish). word(1, eat). word(2, fish). word(3, with). word(4, forks).

% The symbol at this node produces the words from position From up to position To.
spans(Node, Symbol, From, To) :- To =:= From + 1, word(From, Word), says(Node, Symbol, Word).
spans(Node, Symbol, From, To) :- rule(Node, Symbol, [Only]), spans(down(Node), Only, From, To).
spans(Node, Symbol, From, To) :-
    First is From + 1, Last is To - 1, between(First, Last, Middle),
    rule(Node, Symbol, [Left, Right]),
    spans(left(Node), Left, From, Middle),
    spans(right(Node), Right, Middle, To).

sentence :- spans(root, s, 0, 5).

query(sentence).

% Answers:
%   sentence: 0.0258048
