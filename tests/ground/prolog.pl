% Deterministic Prolog on which plp and SWI-Prolog agree: for each `t(Goal)`, both find the same
% solutions in the same order. tests/ground/test_prolog.py holds plp to prolog.expected.

:- op(700, xfx, likes).
:- op(200, xf, squared).
:- dynamic(stock/2).
:- dynamic counter/1.

parent(tom, bob). parent(tom, liz). parent(bob, ann). parent(bob, pat). parent(pat, jim).
age(tom, 70). age(bob, 45). age(liz, 45). age(ann, 20). age(pat, 22). age(jim, 1).
ancestor(X, Y) :- parent(X, Y).
ancestor(X, Z) :- parent(X, Y), ancestor(Y, Z).
twice(a). twice(b). twice(a).
ann likes tea.

double(X, Y) :- Y is 2 * X.
add(X, Y, Z) :- Z is X + Y.
add(X, Y, Z, S) :- S is X + Y + Z.
add(W, X, Y, Z, S) :- S is W + X + Y + Z.
add(V, W, X, Y, Z, S) :- S is V + W + X + Y + Z.
small(X) :- X < 3.
half(X, Y) :- 0 is X mod 2, Y is X // 2.
against_two(X, Order) :- compare(Order, X, 2).

larger(X, Y, X) :- X >= Y, !.
larger(_, Y, Y).
factorial(0, 1) :- !.
factorial(N, F) :- M is N - 1, factorial(M, G), F is N * G.
first_child(P, C) :- parent(P, C), !.
first_then_all(X, Y) :- member(X, [1,2]), !, member(Y, [a,b]).
cut_in_branch(X) :- ( member(X, [1,2,3]), X > 1, ! ; X = none ).
cut_in_branch(late).
cut_in_then(X) :- member(X, [1,2,3]), ( X > 1 -> ! ; true ).
opaque_cut(X) :- call((member(X, [1,2]), !)).
opaque_cut(3).
cut_and_fail(X) :- X = a, !, fail.
cut_and_fail(_).
from(N, N).
from(N, X) :- M is N + 1, from(M, X).
sign_of(X, S) :- ( X > 0 -> S = plus ; X < 0 -> S = minus ; S = zero ).

queens(N, Qs) :- numlist(1, N, Ns), place(Ns, [], Qs).
place([], Qs, Qs).
place(Ns, Placed, Qs) :- select(Q, Ns, Rest), safe(Q, 1, Placed), place(Rest, [Q|Placed], Qs).
safe(_, _, []).
safe(Q, D, [P|Ps]) :- Q =\= P + D, Q =\= P - D, E is D + 1, safe(Q, E, Ps).

flat([], Xs-Xs).
flat([X|Xs], A-C) :- is_list(X), flat(X, A-B), flat(Xs, B-C).
flat([X|Xs], [X|A]-B) :- \+ is_list(X), flat(Xs, A-B).
same(X, X).
prove(true) :- !.
prove((A, B)) :- !, prove(A), prove(B).
prove(Goal) :- clause(Goal, Body), prove(Body).

sum(S) --> digit(D), more(D, S).
more(A, S) --> [+], !, digit(D), { B is A + D }, more(B, S).
more(S, S) --> [].
digit(D) --> [D], { integer(D) }.
greeting --> [hello], ( [world] ; [you] ), \+ [again].
peek(X), [X] --> [X].
ab --> "ab", call(tail).
tail(Rest, Rest).

counter(0).
bump(N) :- retract(counter(M)), N is M + 1, assertz(counter(N)).
doubled_counter(D) :- counter(N), D is 2 * N.
apply_to(Goal) :- call(Goal).

% Control
t(true). t(fail). t(false). t(ancestor(tom, _)). t(ancestor(_, jim)). t(twice(_)). t(twice(a)).
t((parent(X, Y), parent(Y, _), X \== bob)). t((X = 1 ; X = 2 ; X = 1)). t(\+ parent(jim, _)).
t(not(parent(tom, _))). t(\+ \+ _ = 1). t(once(parent(_, _))). t(ignore(parent(jim, _))).
t(ignore(parent(tom, _))). t((parent(tom, X) -> Y = X ; Y = none)). t((fail -> true)).
t((parent(tom, X) *-> Y = X ; Y = none)). t((parent(jim, X) *-> Y = X ; Y = none)).
t(forall(parent(_, C), age(C, _))). t(forall(age(_, A), A > 1)). t(call(parent, tom, _)).
t(call(add(1), 2, _)). t((G = parent(bob, _), G)). t(call((twice(X), X \= b))). t(lists:last([1,2], _)).
t(larger(1, 2, _)). t(larger(2, 1, _)). t(factorial(25, _)). t(first_child(_, _)).
t(first_then_all(_, _)). t(cut_in_branch(_)). t(cut_in_then(_)). t(opaque_cut(_)).
t(cut_and_fail(a)). t(cut_and_fail(b)). t(once((from(1, X), X * X > 200))).
t(once((between(1, inf, X), X > 3))). t(once((length(L, N), N > 1, maplist(=(a), L)))).
t(maplist(sign_of, [3, -1, 0], _)). t(queens(5, _)). t(once(queens(10, _))).
t(flat([a, [b, [c]], d], _-[])). t(same(f(_, b), f(a, _))). t(same(_, _)). t(prove(ancestor(bob, _))).
t(_ likes _). t((3 squared) =.. _). t((repeat, !)).

% Grammar rules
t(phrase(sum(_), [1,+,2,+,3])). t(phrase(sum(_), [1,+,2,x], _)). t(phrase(greeting, _)).
t(phrase(greeting, [hello,you,again], _)). t(phrase(peek(_), [a,b], _)). t(phrase(ab, [97,98])).
t(phrase(([a], [b] ; [c]), _)).

% Comparison and types
t(f(X, b) = f(a, X)). t(f(_, b) \= f(a, c)). t(1 = 1.0). t(1 == 1). t(a \== b). t(_ == _). t(1 =:= 1.0).
t(1 =\= 2). t(1 < 2). t(2 > 3). t(2 =< 2). t(2 >= 3). t(9 @< 10). t(a @> 1). t(f(a) @=< f(b)).
t(f(a, b) @>= g(a)). t(1.0 @< 1). t(compare(_, 1, 2)). t(compare(=, a, a)). t(f(_, _) =@= f(X, X)).
t(f(_) \=@= f(a)). t(subsumes_term(f(_), f(a))). t(subsumes_term(f(X, X), f(_, _))).
t(subsumes_chk(f(a), f(_))).
t((member(X, [_, a, 1, 1.5, "s", f(_), [a], [a|_]]),
   member(Test, [var, nonvar, atom, number, integer, rational, float, string, atomic, compound,
                 callable, ground, is_list]),
   call(Test, X))).

% Arithmetic
t((member(E, [1+2*3, 7-9, 7/2, 7//2, -7 div 2, -7 mod 2, 7 rem 2, 2**10, 2^100, 2.0**3, -(1+2), +(3),
              abs(-3), sign(-3), min(1, 2.5), max(1, 2.5), 1<<70, 256>>4, 12/\10, 12\/10, 12 xor 10, \ 5,
              gcd(12, 18), lcm(4, 6), msb(1000), float(3), ceiling(2.1), floor(-2.1), round(2.6),
              truncate(-2.7), float_fractional_part(2.5), sqrt(16), exp(1), log(e),
              log10(1000), sin(1), cos(1), tan(1), asin(1), acos(0), atan(1), atan(1, 2), atan2(1, 2),
              sinh(1), cosh(1), tanh(1), asinh(1), acosh(2), atanh(0.5), erf(0), erfc(0), lgamma(1),
              copysign(2.0, -0.0), pi, epsilon, 0'a, 0xff, 0b11, 0o17, 1_000, 1.5e3, [7]]),
   _ is E)).
t(between(1, 3, _)). t(between(1, 3, 4)). t(between(3, 1, _)). t(succ(_, 4)). t(succ(3, _)). t(succ(_, 0)).
t(plus(1, 2, _)). t(plus(1, _, 3)). t(plus(_, 2, 3)).

% Terms
t(functor(f(a, b), _, _)). t(functor(_, f, 2)). t(functor(_, a, 0)). t(functor(3, _, _)).
t(arg(2, f(a, b), _)). t(arg(_, f(a, b), _)). t(arg(3, f(a, b), _)). t(f(a, _) =.. _). t(_ =.. [g, 1]).
t(_ =.. [1]). t(copy_term(f(X, _, X), _)). t(term_variables(f(X, g(_, X)), _)).

% Lists
t(length([a, b], _)). t(length(_, 2)). t(length([a|_], 3)). t(member(_, [a, b, a])).
t(member(f(_), [f(1), g(2), f(3)])). t(once(member(a, _))). t(memberchk(_-2, [a-1, b-2, c-2])).
t(memberchk(c, [a, b])). t(memberchk(c, [a|_])). t(append([a], [b], _)). t(append(_, _, [a, b])).
t(append(_, [c], [a, b, c])). t(append([a|_], _, [a, b])). t(append([a], _, _)). t(once(append(_, [z], _))).
t(append([[a], [], [b, c]], _)). t(append([_, _], [1, 2])). t(prefix(_, [a, b])). t(select(_, [a, b, c], _)).
t(select(a, _, [b, c])). t(select(a, [a, b, a], z, _)). t(selectchk(a, [a, b, a], _)).
t(selectchk(a, [a, b, a], z, _)). t(nextto(_, _, [1, 2, 3])). t(delete([a, f(1), a, f(2)], f(_), _)).
t(nth0(1, [a, b], _)). t(nth0(_, [a, b], _)). t(nth1(_, [a, b, a], a)). t(nth1(3, [a, b], _)).
t(nth1(2, _, x)). t(nth0(_, [a, b], _, _)). t(nth1(2, [a, b, c], _, _)). t(nth1(2, _, x, [a, b])).
t(last([a, b], _)). t(last([], _)). t(proper_length([a], _)). t(proper_length([a|_], _)).
t(same_length([a, b], _)). t(reverse([a, b, c], _)). t(permutation([1, 2, 3], _)).
t(flatten([a, [b, [], [_]], c], _)). t(max_member(_, [1, b, f(x), 2.5])). t(min_member(_, [3, 1, 2])).
t(sum_list([1, 2.5], _)). t(sumlist([], _)). t(max_list([1, 3, 2], _)). t(min_list([2, 1.5], _)).
t(numlist(2, 5, _)). t(is_set([a, b])). t(is_set([a, a])). t(list_to_set([b, a, b], _)).
t(intersection([a, b, c], [c, a], _)). t(union([a, b], [b, c], _)). t(subset([a], [b, a])).
t(subtract([a, b, c], [b], _)). t(pairs_keys_values(_, [a, b], [1, 2])). t(pairs_keys([a-1], _)).
t(pairs_values([a-1], _)). t(sort([c, 10, b, 9, f(a), c, 1.5], _)). t(msort([b, "c", a, b], _)).
t(keysort([b-1, a-2, b-0], _)). t(sort(0, @>=, [1, 3, 2, 3], _)). t(sort(1, @<, [b-1, a-2, b-0], _)).
t(sort(2, @>, [a-1, b-2, c-1], _)). t(predsort(compare, [c, a, b, a], _)).

% Apply
t(maplist(small, [1, 2])). t(maplist(double, [1, 2], _)). t(maplist(add, [1, 2], [3, 4], _)).
t(maplist(add, [1], [2], [3], _)). t(maplist(parent, [tom, bob], _)). t(foldl(add, [1, 2, 3], 0, _)).
t(foldl(add, [1], [2], 0, _)). t(foldl(add, [1], [2], [3], 0, _)). t(foldl(add, [1], [2], [3], [4], 0, _)).
t(include(small, [1, 5, 2], _)). t(exclude(small, [1, 5, 2], _)). t(partition(small, [1, 5, 2], _, _)).
t(partition(against_two, [3, 1, 2], _, _, _)). t(convlist(half, [1, 2, 4], _)).

% All solutions
t(findall(X, twice(X), _)). t(findall(X-_, twice(X), _)). t(findall(X, fail, _)). t(findall(X, twice(X), _, [z])).
t(findall(P-Cs, (parent(P, _), findall(C, parent(P, C), Cs)), _)). t(bagof(C, parent(_P, C), _)).
t(bagof(C, P^parent(P, C), _)). t(bagof(C, parent(jim, C), _)). t(setof(A-N, age(N, A), _)).
t(setof(N, age(N, _A), _)). t(setof(A, N^age(N, A), _)). t(aggregate_all(count, twice(_), _)).
t(aggregate_all(sum(A), age(_, A), _)). t(aggregate_all(max(A), age(_, A), _)).
t(aggregate_all(min(A * 2), age(_, A), _)). t(aggregate_all(max(A, N), age(N, A), _)).
t(aggregate_all(min(A, N), age(N, A), _)). t(aggregate_all(bag(X), twice(X), _)).
t(aggregate_all(set(X), twice(X), _)). t(aggregate_all(max(X), fail, X)). t(aggregate_all(sum(_), fail, _)).

% The database
t(clause(ancestor(_, _), _)). t(current_predicate(parent/_)). t(stock(_, _)).
t((assertz(stock(nut, 1)), asserta(stock(bolt, 2)), assert(stock(nut, 3)), stock(_, _))).
t((retract(stock(nut, _)), findall(S, stock(S, _), _))). t((retractall(stock(_, _)), \+ stock(_, _))).
t((assertz((senior(X) :- age(X, A), A > 40)), senior(_))). t((retract((senior(_) :- _)), \+ senior(_))).
t((doubled_counter(_), bump(_), bump(_), doubled_counter(_))). t((apply_to(bump(_)), apply_to(bump(_)))).
t((forall(member(X, [1, 2]), assertz(stock(X, X))), stock(Y, _), assertz(stock(Y, again)))).

% Text
t(atom_length(hello, _)). t(atom_length(123, _)). t(atom_chars(abc, _)). t(atom_chars(_, [a, '1'])).
t(atom_codes(abc, _)). t(atom_codes(_, [104, 105])). t(char_code(_, 97)). t(char_code(a, _)).
t(atom_number('3.5', _)). t(atom_number('-12', _)). t(atom_number(abc, _)). t(atom_number('0x1A', _)).
t(atom_string(abc, _)). t(atom_string(_, "abc")). t(number_codes(_, [52, 50])). t(number_chars(1.5, _)).
t(number_string(_, "42")). t(name(_, [52, 50])). t(name(_, [97])). t(upcase_atom('a b', _)).
t(downcase_atom('AB', _)). t(atom_concat(ab, 1, _)). t(atom_concat(_, _, ab)). t(atom_concat(a, _, abc)).
t(atom_concat(_, c, abc)). t(sub_atom(abc, _, _, _, _)). t(sub_atom(banana, _, _, _, ana)).
t(sub_atom(hello, 1, 3, _, _)). t(sub_atom(hello, _, 2, 0, _)). t(sub_atom(hello, 2, _, 1, _)).
t(atomic_list_concat([a, 1, "s"], _)). t(atomic_list_concat([a, b], ', ', _)).
t(atomic_list_concat(_, '-', 'a--b')). t(term_to_atom(f('A', [1, 2], "s", 1+2), _)).
t(term_to_atom(_, 'g(X, Y, X)')). t(term_string(a:b, _)). t(string_concat("a", b, _)).
t(string_concat(_, "c", "abc")). t(string_length("abc", _)). t(string_chars("ab", _)).
t(string_chars(_, [a])). t(string_codes("ab", _)). t(string_to_atom("ab", _)). t(string_upper("ab", _)).
t(string_lower("AB", _)). t(text_to_string(abc, _)). t(sub_string("hello", 1, 2, _, _)).
t(split_string("a, b,,c ", ",", " ", _)). t(split_string("  a b  ", "", " ", _)).
t((member(C, [a, 'Z', '7', ' ', '!']), member(T, [alpha, alnum, digit, space, white, upper, lower, punct]),
   char_type(C, T))).
t(char_type('7', digit(_))). t(code_type(0'a, lower)). t(atom_codes('a\n\t\\\x41\\101\''', _)).
t(format(atom(_), "~w and ~q, ~a~n~~", ['A b', 'A b', c])). t(format(string(_), "~p", hello)).
t(format(atom(_), "~d ~2d ~D ~2f ~0f ~e ~g", [12, 314, 1234567, 3.14159, 2.4, 1.5, 0.5])).
t(format(atom(_), "~s ~c~*c ~8r ~16R ~i~w", [[104, 105], 65, 3, 46, 64, 255, skipped, shown])).
t(format(atom(_), "~w~t~8|~t~w~6+~`-t~20|~ta~t~5+", [left, 42])).
t((member(T, [1-(2-3), (1-2)-3, 2*(3+4), - a, 1 - -1, -(-(a)), \+a, (a:-b,c;d), f((a,b)), [a|b],
              {a,b}, 'A'(x), a=b, 2**3, 1.0e10, f(+), ann likes tea, a mod b, "s"]),
   format(atom(_), "~q", [T]))).
